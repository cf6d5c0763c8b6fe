import { gardenerMigration } from "../../../src/controllers/gardener-migration/index.ts";
import { createOperator } from "../../../src/index.ts";

const operator = createOperator({ controllers: [gardenerMigration] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
