import { createOperator } from "../../../src/index.ts";
import { herd } from "./herd.ts";

const operator = createOperator({ controllers: [herd] });
export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
