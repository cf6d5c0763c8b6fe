import { createOperator } from "../../src/index.ts";
import { banners } from "./banner.ts";

const operator = createOperator({ controllers: [banners] });

export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
