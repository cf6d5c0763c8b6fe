import { createOperator, defineController, watch } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Gadget, Widget } from "../fixtures/kinds.ts";

const counter = defineController({
  name: "counter",
  for: Widget,
  reads: [ConfigMap],
  ignoreOwnWrites: true,
  async reconcile(widget, { client }) {
    const maps = await client.list(ConfigMap, { labels: { set: widget.spec.ref } });
    // The list stays in use across a call, while other runs go on.
    await client.get(Widget, widget, { live: true });
    const size = maps.flatMap(({ data }) => Object.values(data)).reduce((sum, text) => sum + text.length, 0);
    await client.applyStatus(widget, { text: String(size) });
  },
});

const adopter = defineController({
  name: "adopter",
  for: Gadget,
  owns: [watch(ConfigMap, { labels: { child: "yes" } })],
  async reconcile(gadget, { client }) {
    for (const suffix of ["a", "b", "c"]) {
      const metadata = { name: `${gadget.metadata.name}-${suffix}`, labels: { child: "yes" } };
      await client.apply(ConfigMap, { metadata }, { owner: gadget, adopt: true });
    }
  },
});

const operator = createOperator({ controllers: [counter, adopter] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
