import { createOperator } from "outrigger";
import { greetings } from "./src/controller.ts";

const operator = createOperator({ controllers: [greetings] });

export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
