import { createOperator, defineValidatingWebhook } from "../../src/index.ts";
import { Latch } from "../fixtures/kinds.ts";
import { latch, others } from "./controllers.ts";

/** For `release` to know its own by. The label keeps it out of every cluster. */
const latched = defineValidatingWebhook({
  name: "latched",
  for: Latch,
  clusters: { latched: "yes" },
  failurePolicy: "Fail",
  validate() {},
});

const operator = createOperator({ controllers: [others, latch], webhooks: [latched] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
