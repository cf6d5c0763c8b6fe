import { collaSet } from "../../../src/controllers/xset/index.ts";
import { createOperator } from "../../../src/index.ts";
import { herd } from "./herd.ts";

const operator = createOperator({ controllers: [collaSet, herd] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
