import { createOperator, defineController, watch } from "../../src/index.ts";
import { Widget } from "../widget.ts";
import { metered } from "./meter.ts";

/** Its filter rejects every edit. */
const filtered = defineController({
  name: "filtered",
  for: watch(Widget, { filter: ({ type }) => type === "create" }),
  async reconcile(widget, { client }) {
    await client.applyStatus(widget, { observedGeneration: widget.metadata.generation });
  },
});

const worker = metered(createOperator({ controllers: [filtered] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
