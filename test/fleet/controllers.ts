import * as z from "zod";
import { counter, defineController, requeueAfter, TerminalError } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Gadget, Latch, Late, Widget } from "../fixtures/kinds.ts";

export const FINALIZER = "test.outrigger.dev/latch";
export const OLD_FINALIZER = "test.outrigger.dev/old-latch";
export const GUARD = "test.outrigger.dev/guard";

/** Copies a Widget's text, with the cluster's id, into its status and a ConfigMap. */
export const mirror = defineController({
  name: "mirror",
  for: Widget,
  owns: [ConfigMap],
  timeout: "10m",
  settings: z.object({ suffix: z.string().default("") }),
  store: z.string(),
  metrics: { seen: counter({ name: "mirror_seen_total", help: "Texts seen.", labels: ["text"] }) },
  async reconcile(widget, { client, cluster, settings, store, metrics, signal }) {
    const { text: given = "", fail, hang, every, count } = widget.spec ?? {};
    if (count) metrics.seen.add(1, { text: given });
    if (fail) throw new TerminalError(given);
    if (hang) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    const text = `${cluster.id}:${given}${settings.suffix}`;
    if (every) await store.set(text);
    await client.apply(ConfigMap, { metadata: { name: widget.metadata.name }, data: { text } }, { owner: widget });
    await client.applyStatus(widget, { text });
    return every ? requeueAfter(every) : undefined;
  },
});

export const latch = defineController({
  name: "latch",
  for: Latch,
  finalizer: { name: FINALIZER, formerly: [OLD_FINALIZER] },
  releases: [GUARD],
  reconcile() {},
  finalize() {},
});

const rollout = (operator, text) =>
  defineController({
    name: "rollout",
    for: Gadget,
    clusters: { matchExpressions: [{ key: "env", operator, values: ["staging"] }] },
    reconcile: async (gadget, { client }) => void (await client.applyStatus(gadget, { text })),
  });

export const others = [
  mirror,
  rollout("In", "next"),
  rollout("NotIn", "stable"),
  defineController({ name: "late", for: Late, clusters: { late: "yes" }, reconcile() {} }),
];
