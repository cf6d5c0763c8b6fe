import * as z from "zod";
import { createOperator, defineKind, deletionGuard } from "../../src/index.ts";
import { Secret } from "../../src/kinds.ts";
import { App, FINALIZER, Tier } from "./guard-kinds.ts";

// Stricter than the CRD, so that a referrer can fail its schema.
const StrictApp = defineKind({ ...App, spec: z.object({ secretName: z.string().max(8).optional() }) });

const referrers = (...fields) => [{ referrer: StrictApp, finalizer: FINALIZER, fields }];
const operator = createOperator({
  controllers: [
    deletionGuard({
      name: "secret-guard",
      target: Secret,
      referrers: referrers("spec.secretName", "spec.mounts.name"),
    }),
    deletionGuard({ name: "tier-guard", target: Tier, referrers: referrers("spec.tier") }),
  ],
});
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
