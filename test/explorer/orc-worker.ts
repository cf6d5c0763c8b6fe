import { orcFor, ports, routerInterfaces, routers, securityGroups } from "../../src/controllers/orc/index.ts";
import { createOperator } from "../../src/index.ts";

const operator = createOperator({ controllers: [orcFor([routers, routerInterfaces, ports, securityGroups])] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
