import { createOperator } from "../../src/index.ts";
import { others } from "./controllers.ts";

const operator = createOperator({ controllers: [others] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
