import { createOperator, defineKind, deletionGuard } from "../../src/index.ts";
import { Secret } from "../../src/kinds.ts";
import { App, FINALIZER } from "./guard-kinds.ts";

const referrer = defineKind({ group: App.group, version: "v2", kind: App.kind });
const referrers = [{ referrer, finalizer: FINALIZER, fields: ["spec.secretName"] }];
const operator = createOperator({ controllers: [deletionGuard({ name: "guard", target: Secret, referrers })] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
