import { createOperator, defineController, defineValidatingWebhook } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Gadget, Widget } from "../fixtures/kinds.ts";

const greeting = defineController({
  name: "greeting",
  for: Widget,
  owns: [ConfigMap],
  async reconcile(widget, { client }) {
    const metadata = { name: widget.metadata.name };
    await client.apply(ConfigMap, { metadata, data: { text: widget.spec.text } }, { owner: widget });
  },
});

const idle = defineController({ name: "idle", for: Gadget, reconcile() {} });

const polite = defineValidatingWebhook({
  name: "polite",
  for: Widget,
  failurePolicy: "Fail",
  validate: ({ spec }, { deny }) => (spec.text === "rude" ? deny("be polite") : undefined),
});

const operator = createOperator({ controllers: [greeting, idle], webhooks: [polite] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default { fetch: (request, env, ctx) => operator.fetch(request, env, ctx) };
