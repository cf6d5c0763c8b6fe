import { collaSet, collaSetWebhooks } from "../../../src/controllers/xset/index.ts";
import { createOperator } from "../../../src/index.ts";

const operator = createOperator({ controllers: [collaSet], webhooks: collaSetWebhooks });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
