import { gardenerMigration } from "./src/controllers/gardener-migration/index.ts";
import { kubevirtMigration } from "./src/controllers/kubevirt-migration/index.ts";
import { allOrc } from "./src/controllers/orc/index.ts";
import { redkey } from "./src/controllers/redkey/index.ts";
import { collaSet, collaSetWebhooks } from "./src/controllers/xset/index.ts";
import { createOperator } from "./src/index.ts";

const operator = createOperator({
  controllers: [kubevirtMigration, gardenerMigration, redkey, allOrc, collaSet],
  webhooks: collaSetWebhooks,
});

export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
