import { createOperator, defineController } from "../../src/index.ts";
import { ConfigMap, Namespace, Secret } from "../../src/kinds.ts";
import { Gadget, Note, Widget } from "../fixtures/kinds.ts";

const greeting = defineController({
  name: "greeting",
  for: Widget,
  owns: [ConfigMap],
  async reconcile(widget, { client }) {
    const { name, generation } = widget.metadata;
    await client.apply(ConfigMap, { metadata: { name }, data: { text: widget.spec.text } }, { owner: widget });
    await client.applyStatus(widget, { observedGeneration: generation });
  },
});

/** Asks the test's server for a name, and makes a ConfigMap of it. So a test can hold a run, and know its write. */
const ticket = defineController({
  name: "ticket",
  for: Gadget,
  rbac: [{ kind: ConfigMap, verbs: ["create"] }],
  async reconcile(gadget, { client }) {
    const name = await (await fetch(gadget.spec.ref)).text();
    await client.create(ConfigMap, { metadata: { name } });
  },
});

const ERRANDS = {
  write: ({ client }, namespace) =>
    client.create(ConfigMap, { metadata: { name: "errand", namespace }, data: { text: "private words" } }),
  label: ({ client }, name) => client.patch(Namespace, name, { metadata: { labels: { touched: "yes" } } }),
  get: ({ client }, namespace) => client.get(ConfigMap, { namespace, name: "absent" }),
  list: ({ client }, namespace) => client.list(ConfigMap, namespace ? { namespace } : { allNamespaces: true }),
  secret: ({ client }, name) => client.get(Secret, name),
  call: ({ fetch }, url) => fetch(url),
  post: ({ fetch }, url) => fetch(url, { method: "POST", body: "private words" }),
};

/** Does what a Note says and logs how that went, since its relay may allow no write. */
const errand = defineController({
  name: "errand",
  for: Note,
  rbac: [
    { kind: ConfigMap, verbs: ["get", "list", "create"] },
    { kind: Secret, verbs: ["get"] },
    { kind: Namespace, verbs: ["get", "patch"] },
    { apiGroups: ["test.outrigger.dev"], resources: ["parts"], verbs: ["*"] },
  ],
  async reconcile({ spec }, context) {
    const result = await ERRANDS[spec.text](context, spec.ref).then(
      () => "done",
      (error) => `${error.reason}: ${error.message}`,
    );
    context.log.info("errand", { result });
  },
});

const operator = createOperator({ controllers: [greeting, ticket, errand] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
