import { createOperator } from "../../src/index.ts";
import { metered } from "./meter.ts";
import { widgetController } from "./widget-controller.ts";

const worker = metered(createOperator({ controllers: [widgetController()] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
