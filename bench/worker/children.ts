import { createOperator, defineController } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../widget.ts";
import { metered } from "./meter.ts";

/** Applies as many children as a label says, one after another, and writes no status. */
const children = defineController({
  name: "children",
  for: Widget,
  owns: [ConfigMap],
  async reconcile(widget, { client }) {
    const { name, labels } = widget.metadata;
    for (let i = 0; i < Number(labels?.children ?? 0); i++)
      await client.apply(ConfigMap, { metadata: { name: `${name}-${i}` }, data: widget.spec }, { owner: widget });
  },
});

const worker = metered(createOperator({ controllers: [children] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
