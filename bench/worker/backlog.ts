import { createOperator, defineController, requeueAfter } from "../../src/index.ts";
import { Widget } from "../widget.ts";
import { metered } from "./meter.ts";

/** Has more timers due than it can run: one run at a time, of a second each. An object named `new-…` sets no timer. */
const backlog = defineController({
  name: "backlog",
  for: Widget,
  concurrency: 1,
  async reconcile(widget, { client, causes }) {
    if (causes.some(({ type }) => type === "timer")) await scheduler.wait(1000);
    await client.applyStatus(widget, { observedGeneration: widget.metadata.generation });
    return widget.metadata.name.startsWith("new-") ? undefined : requeueAfter("1s");
  },
});

const worker = metered(createOperator({ controllers: [backlog] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
