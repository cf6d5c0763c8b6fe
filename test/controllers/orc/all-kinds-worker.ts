import { allOrc } from "../../../src/controllers/orc/index.ts";
import { createOperator } from "../../../src/index.ts";

const operator = createOperator({ controllers: [allOrc] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
