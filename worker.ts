import { gardenerMigration } from "./src/controllers/gardener-migration/index.ts";
import { kubevirtMigration } from "./src/controllers/kubevirt-migration/index.ts";
import { orc } from "./src/controllers/orc/index.ts";
import { redkey } from "./src/controllers/redkey/index.ts";
import { collaSet } from "./src/controllers/xset/index.ts";
import { createOperator } from "./src/index.ts";

const operator = createOperator({ controllers: [kubevirtMigration, gardenerMigration, redkey, orc, collaSet] });

export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
