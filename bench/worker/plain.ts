import { createOperator, defineController } from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { PLAIN_CHILDREN, Widget } from "../widget.ts";
import { metered } from "./meter.ts";

/** Written with no thought of round trips: each call waits for the one before. */
const plain = defineController({
  name: "plain",
  for: Widget,
  owns: [ConfigMap],
  reads: [Secret],
  async reconcile(widget, { client }) {
    const { name, generation } = widget.metadata;
    const account = await client.get(Secret, "account");
    const data = { text: widget.spec.text, user: atob(account?.data?.user ?? "") };
    for (let i = 0; i < PLAIN_CHILDREN; i++)
      await client.apply(ConfigMap, { metadata: { name: `${name}-${i}` }, data }, { owner: widget });
    await client.applyStatus(widget, { observedGeneration: generation });
  },
});

const worker = metered(createOperator({ controllers: [plain] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
