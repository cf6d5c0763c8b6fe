import { kubevirtMigration } from "../../src/controllers/kubevirt-migration/index.ts";
import { createOperator } from "../../src/index.ts";
import { metered } from "./meter.ts";

const worker = metered(createOperator({ controllers: [kubevirtMigration] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
