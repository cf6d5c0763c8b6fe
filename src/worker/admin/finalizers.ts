import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import type { HeldFinalizers } from "../../protocol/reports.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { type Asked, finalizersInUse, tryAsking } from "./hubs.ts";

/**
 * The finalizers, of present and former controllers, that objects hold or might hold. With `tidy`, a former
 * controller's finalizer that no object holds is then forgotten.
 */
export async function askFinalizers(
  env: Bindings,
  registry: Registry,
  cluster: ClusterView,
  { tidy }: { tidy: boolean },
): Promise<Asked<HeldFinalizers>> {
  const uses = [...cluster.retired, ...finalizersInUse(registry.manifest(env, cluster))];
  const asked = await tryAsking(env, cluster, { about: "finalizers", uses }, 40_000);
  const { report } = asked;
  if (!report) return asked;
  const isHeld = ({ count, problem }: HeldFinalizers[number]): boolean => count > 0 || problem !== undefined;
  // Until the relay agrees that it is stranded, the relay may be running the controller that adds it.
  const settled = cluster.retired.filter((_, i) => report[i]?.stranded && !isHeld(report[i]));
  if (tidy && settled.length > 0) await fleetOf(env).forgetFinalizers(cluster.id, settled);
  return { report: report.filter(isHeld) };
}
