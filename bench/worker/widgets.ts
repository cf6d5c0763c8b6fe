import { createOperator, defineController } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../widget.ts";
import { metered } from "./meter.ts";

const widgets = defineController({
  name: "widgets",
  for: Widget,
  owns: [ConfigMap],
  async reconcile(widget, { client }) {
    const { name, generation } = widget.metadata;
    await client.inOrder(
      (client) => client.apply(ConfigMap, { metadata: { name }, data: { text: widget.spec.text } }, { owner: widget }),
      (client) => client.applyStatus(widget, { observedGeneration: generation }),
    );
  },
});

const worker = metered(createOperator({ controllers: [widgets] }));
export const { Reconciler, ClusterHub, Fleet } = worker;
export default worker.handler;
