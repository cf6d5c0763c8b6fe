import { createOperator } from "outrigger";
import { dnsRecords } from "./dns-records/controller.ts";
import { secretMirror } from "./secret-mirror/controller.ts";

const operator = createOperator({ controllers: [secretMirror, dnsRecords] });

export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
