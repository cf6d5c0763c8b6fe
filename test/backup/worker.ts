import * as z from "zod";
import { createOperator, defineController, requeueAfter, watch } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";

/** Draws a number for each Widget, once, and shows it. A run that lacked its store would draw another. */
const lottery = defineController({
  name: "lottery",
  for: watch(Widget, { labels: { role: "lottery" } }),
  settings: z.object({ odds: z.number().optional() }),
  store: z.string(),
  async reconcile(widget, { client, store }) {
    const text = store.get() ?? crypto.randomUUID();
    await store.set(text);
    await client.applyStatus(widget, { text });
    if (widget.metadata.name === "failing") throw new Error("no luck");
    return widget.metadata.name === "timed" ? requeueAfter("1h") : undefined;
  },
});

const placer = defineController({
  name: "placer",
  for: watch(Widget, { labels: { role: "placer" } }),
  places: { kinds: [ConfigMap], clusters: { env: "prod" } },
  async reconcile(widget, { client, fleet }) {
    const { phase, healthy, total } = await fleet.place(JSON.parse(widget.metadata.annotations.place));
    await client.applyStatus(widget, { text: `${phase} ${healthy}/${total}` });
  },
});

const operator = createOperator({ controllers: [lottery, placer] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
