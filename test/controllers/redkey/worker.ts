import { redkey } from "../../../src/controllers/redkey/index.ts";
import { createOperator } from "../../../src/index.ts";

const operator = createOperator({ controllers: [redkey] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
