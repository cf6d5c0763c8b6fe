import { createOperator } from "../../src/index.ts";

// Placements are built in, so a Worker that only rolls objects out needs no controller of its own.
const operator = createOperator({ controllers: [] });

export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
