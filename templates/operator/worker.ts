import { createOperator } from "outrigger";
import { greetings } from "./src/controller.ts";

const operator = createOperator({ controllers: [greetings] });

export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
