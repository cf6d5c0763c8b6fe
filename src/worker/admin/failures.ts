import { type Bindings, fleetOf, hubOf, reconcilerName, reconcilerOf } from "../../../durable-objects/bindings.ts";
import type { ClusterView, Failure, StoredFailures } from "../../protocol/admin/views.ts";
import type { KeyReport } from "../../protocol/reports.ts";
import type { Key } from "../../protocol/run.ts";
import { timingOf } from "../../protocol/timing.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { fromHub } from "./hubs.ts";

// What is known of failures without asking a relay.

/** A key's last failure, with its stack mapped to the source if that deploy has a map. */
export async function lastFailure(env: Bindings, cluster: ClusterView, key: Key): Promise<Failure | undefined> {
  const evidence = await reconcilerOf(env, cluster, reconcilerName(cluster.id, key)).evidence();
  if (!evidence?.stack) return evidence;
  const mapped = await fleetOf(env).mapStack(evidence.code, evidence.stack);
  return { ...evidence, ...mapped, mapped: mapped !== undefined };
}

/** The report of a key whose relay cannot be asked. */
export function unreachedKey(key: Key, kind: string, lastError: string): KeyReport {
  const { controller, namespace, name } = key;
  return { controller, namespace, name, kind, exists: true, state: "unknown", runs: [], lastError };
}

/** The failing keys that a cluster's hub has noted, for the controllers that run there now. */
export async function storedFailures(env: Bindings, registry: Registry, cluster: ClusterView): Promise<StoredFailures> {
  const noted =
    cluster.connection === "new" ? [] : await fromHub(timingOf(env).glance, hubOf(env, cluster).failingKeys());
  const groups = [...Map.groupBy(noted, ({ controller }) => controller)].flatMap(([name, keys]) => {
    const found = registry.find(env, cluster, name);
    return found?.settings.enabled ? [{ name, kind: found.controller.kind.kind, keys }] : [];
  });
  return {
    controllers: groups.map(({ name, kind, keys }) => ({ name, kind, failingCount: keys.length })),
    troubled: groups.flatMap(({ kind, keys }) => keys.map((key) => unreachedKey(key, kind, key.error ?? ""))),
  };
}
