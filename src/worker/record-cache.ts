import { type Bindings, hubOf } from "../../durable-objects/bindings.ts";
import { remember } from "../common/remember.ts";
import type { ClusterRecord } from "../protocol/cluster.ts";
import { timingOf } from "../protocol/timing.ts";

const known = new Map<string, { record: ClusterRecord | undefined; until: number }>();
const MAX_KNOWN = 5000;

/**
 * A cluster's record, as its hub gave it at most `TIMING.clusterCache` ago. Call it only for a request that has proved
 * its secret of this `generation`, so that a forged one touches no Durable Object. Each generation has its own entry,
 * so a new secret works at once. A record older than `revision` is asked for again.
 */
export async function cachedRecord(
  env: Bindings,
  id: string,
  generation: number,
  revision: () => number = () => 0,
): Promise<ClusterRecord | undefined> {
  const key = `${id}/${generation}`;
  let entry = known.get(key);
  if (!entry || entry.until < Date.now() || (entry.record && entry.record.revision < revision())) {
    const until = Date.now() + timingOf(env).clusterCache;
    const record = (await hubOf(env, { id }).describe())?.record;
    // Values can be large, and a placement's run reads them from the hub.
    entry = { until, record: record && { ...record, values: undefined } };
    remember(known, key, entry, MAX_KNOWN);
  }
  return entry.record;
}
