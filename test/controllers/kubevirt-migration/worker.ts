import { kubevirtMigration } from "../../../src/controllers/kubevirt-migration/index.ts";
import { createOperator } from "../../../src/index.ts";

const operator = createOperator({ controllers: [kubevirtMigration] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
