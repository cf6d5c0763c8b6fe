import * as z from "zod";
import { createOperator, defineKind, deletionGuard } from "../../src/index.ts";
import { Secret } from "../../src/kinds.ts";
import { App, FINALIZER, Tier } from "./guard-kinds.ts";

// Stricter than the CRD, so that a referrer can fail its schema.
const StrictApp = defineKind({ ...App, spec: z.object({ secretName: z.string().max(8).optional() }) });

const guard = { finalizer: FINALIZER, referrer: StrictApp };
const operator = createOperator({
  controllers: [
    deletionGuard({ ...guard, name: "secret-guard", target: Secret, fields: ["spec.secretName", "spec.mounts.name"] }),
    deletionGuard({ ...guard, name: "tier-guard", target: Tier, fields: ["spec.tier"] }),
  ],
});
export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
