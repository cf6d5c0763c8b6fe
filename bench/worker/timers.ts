import { createOperator, defineController, requeueAfter } from "../../src/index.ts";
import { Widget } from "../widget.ts";
import { metered } from "./meter.ts";

/** Finds nothing to do and asks to be woken again, as most timer-driven runs do. */
const timers = defineController({
  name: "timers",
  for: Widget,
  reconcile: async () => requeueAfter("1s"),
});

const worker = metered(createOperator({ controllers: [timers] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
