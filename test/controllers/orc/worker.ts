import { networks, orcFor, subnets } from "../../../src/controllers/orc/index.ts";
import { createOperator } from "../../../src/index.ts";
import { buckets } from "./bucket.ts";
import { stubs } from "./stub.ts";

const operator = createOperator({ controllers: [orcFor([networks, subnets]), buckets, stubs] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
