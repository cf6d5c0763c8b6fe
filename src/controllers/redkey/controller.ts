import * as z from "zod";
import { defineController, isApiError, parseDuration, requeueAfter, schemas, TerminalError } from "../../index.ts";
import { Deployment, Role, RoleBinding, ServiceAccount } from "../../kinds.ts";
import { coversGeneration, createConfig, listConfigs, pruneConfigs } from "./configs.ts";
import { Redkey, RedkeyConfig, type RedkeySpec } from "./kinds.ts";
import { memory, metrics, type RedkeyContext, recordMetrics } from "./metrics.ts";
import { deleteRobin, ensureDeployment, ensureRbac, isManagedBy, isOwnedBy } from "./robin.ts";
import { ROBIN_RULES } from "./robin-objects.ts";
import { activeConfig, aggregateStatus, isApplied, storeLastApplied, writeZeroStatus } from "./status.ts";

/** Runs an agent, Robin, for each Redis cluster, hands it each revision of the spec, and reports its progress. */
export const redkey = defineController({
  name: "redkey",
  for: Redkey,
  owns: [RedkeyConfig, Deployment, ServiceAccount, Role, RoleBinding],
  // Kubernetes lets nobody grant a permission that they lack.
  rbac: ROBIN_RULES,
  concurrency: 10,
  settings: z.strictObject({ resyncInterval: schemas.duration().default("5m") }),
  store: memory,
  metrics,

  async reconcile(redkey, context) {
    // Scaling to zero would delete the objects that an orphaning delete is meant to leave behind.
    if (redkey.metadata.deletionTimestamp) return;

    if (redkey.spec?.primaries) await keepRunning(context, redkey, redkey.spec);
    else await recordMetrics(context, await stage(context, "scale_to_zero", scaleToZero(context, redkey)));

    const interval = parseDuration(context.settings.resyncInterval);
    return interval > 0 ? requeueAfter(interval) : undefined;
  },
});

async function keepRunning(context: RedkeyContext, redkey: Redkey, spec: RedkeySpec): Promise<void> {
  await stage(context, "ensure_rbac", ensureRbac(context, redkey, spec));
  await stage(context, "ensure_robin_deployment", ensureDeployment(context, redkey, spec));
  let configs = await stage(context, "list_configs", listConfigs(context, redkey));
  if (!coversGeneration(configs, redkey)) {
    configs = await stage(context, "create_new_config", createConfig(context, redkey, spec, configs));
  }
  configs = await stage(context, "cleanup_superseded_configs", pruneConfigs(context, redkey, configs));
  const updated = await stage(context, "aggregate_status", aggregateStatus(context, redkey, configs));
  await recordMetrics(context, updated, activeConfig(configs));
}

/** Has Robin take the cluster down, then removes Robin. Gives the Redkey with the status that it is left with. */
async function scaleToZero(context: RedkeyContext, redkey: Redkey): Promise<Redkey> {
  const { client } = context;
  const configs = await listConfigs(context, redkey);
  const newest = configs.at(-1);
  if (!newest) {
    // A first run may have got as far as Robin and no further.
    await deleteRobin(client, redkey, isOwnedBy);
    return writeZeroStatus(context, redkey);
  }

  if (newest.spec.primaries === 0 && isApplied(newest)) {
    await storeLastApplied(context, redkey, configs);
    await deleteRobin(client, redkey, isManagedBy);
    // Oldest first: were the newest to go before another, an interrupted run would start Robin again.
    for (const config of configs) await client.delete(RedkeyConfig, config);
    return writeZeroStatus(context, redkey);
  }

  const { spec } = redkey;
  if (!spec)
    throw new TerminalError("this Redkey has configs but no spec; give it one with primaries: 0 to take it down");
  await ensureRbac(context, redkey, spec);
  await ensureDeployment(context, redkey, spec);
  if (newest.spec.primaries === 0)
    return aggregateStatus(context, redkey, await pruneConfigs(context, redkey, configs));
  await createConfig(context, redkey, spec, configs);
  return redkey;
}

/** Counts a failure of `work` under its stage. */
function stage<T>({ metrics }: RedkeyContext, name: string, work: Promise<T>): Promise<T> {
  return work.catch((error) => {
    // A Redkey whose deletion the cache has yet to show has not failed.
    if (!isApiError(error, "OwnerDeleted")) metrics.stageErrors.add(1, { stage: name });
    throw error;
  });
}
