import type { Bindings } from "../../../durable-objects/bindings.ts";
import type { HeldFinalizers } from "../../protocol/reports.ts";
import { type Asked, tryAsking } from "./hubs.ts";
import type { ClusterView } from "./views.ts";

export function heldFinalizers(env: Bindings, cluster: ClusterView): Promise<Asked<HeldFinalizers>> {
  return tryAsking(env, cluster, { about: "finalizers" }, 40_000);
}
