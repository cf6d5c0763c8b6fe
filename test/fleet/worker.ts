import { createOperator } from "../../src/index.ts";
import { latch, others } from "./controllers.ts";

const operator = createOperator({ controllers: [others, latch] });
export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
