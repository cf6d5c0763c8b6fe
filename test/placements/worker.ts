import { Hono } from "hono";
import * as z from "zod";
import { createOperator, defineController, ThisCluster, watch } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";

/** Places whatever its Widget's annotation says, and shows the result in the Widget's status. */
const placer = defineController({
  name: "placer",
  for: watch(Widget, { labels: { matchExpressions: [{ key: "ignored", operator: "DoesNotExist" }] } }),
  places: { kinds: [ConfigMap], clusters: { env: "prod" } },
  async reconcile(widget, { client, fleet }) {
    const { phase, healthy, total } = await fleet.place(JSON.parse(widget.metadata.annotations.place), {
      owner: widget,
    });
    await client.applyStatus(widget, { text: `${phase} ${healthy}/${total}` });
  },
});

/** Applies the objects in its settings, and counts its runs in its store. */
const keeper = defineController({
  name: "keeper",
  for: ThisCluster,
  settings: z.object({ objects: z.array(z.any()).optional() }),
  store: z.int(),
  async reconcile(_, { client, settings, store }) {
    if (!settings.objects) return;
    await store.set((store.get() ?? 0) + 1);
    await client.applySet("kept", settings.objects, { namespace: "default" });
  },
});

export const operator = createOperator({ controllers: [placer, keeper] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;

export default new Hono()
  .post("/own/place", async (c) => c.json(await operator.fleet(c.env).place(await c.req.json())))
  .post("/own/remove/:name", async (c) => c.json(await operator.fleet(c.env).remove(c.req.param("name"))))
  .post("/own/enqueue/:id", async (c) =>
    c.json((await operator.fleet(c.env).enqueue(c.req.param("id"), "keeper")) ?? null),
  )
  .all("*", (c) => operator.fetch(c.req.raw, c.env, c.executionCtx));
