import { collaSet } from "../../../src/controllers/xset/index.ts";
import { createOperator } from "../../../src/index.ts";

const operator = createOperator({ controllers: [collaSet] });
export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
