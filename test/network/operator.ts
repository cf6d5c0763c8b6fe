import { createOperator, defineController } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";

/** Reads the ConfigMap that `ref` names, takes `sleepMs`, and then copies `text` to the status. */
const widget = defineController({
  name: "widget",
  for: Widget,
  ignoreOwnWrites: true,
  async reconcile(object, { client, signal }) {
    const { text, ref, sleepMs } = object.spec;
    if (ref) await client.get(ConfigMap, ref);
    if (sleepMs) await scheduler.wait(sleepMs, { signal });
    await client.applyStatus(object, { text });
  },
});

const operator = createOperator({ controllers: [widget] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
