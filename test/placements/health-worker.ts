import { kubevirtMigration } from "../../src/controllers/kubevirt-migration/index.ts";
import { collaSet } from "../../src/controllers/xset/index.ts";
import { createOperator } from "../../src/index.ts";

const operator = createOperator({ controllers: [...collaSet, kubevirtMigration] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
