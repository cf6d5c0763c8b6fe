import { controllerOf, type Draft, isApiError } from "../../index.ts";
import { CLUSTER_LABEL, GROUP, type Redkey, RedkeyConfig, type RedkeySpec } from "./kinds.ts";
import type { RedkeyContext } from "./metrics.ts";
import { spelt } from "./spelling.ts";
import { isApplied, lastSized, storeLastApplied } from "./status.ts";

const GENERATION = `${GROUP}/cluster-generation`;

/** A Redkey's configs, oldest first. */
export async function listConfigs({ client }: RedkeyContext, redkey: Redkey): Promise<RedkeyConfig[]> {
  const configs = await client.list(RedkeyConfig, { labels: { [CLUSTER_LABEL]: redkey.metadata.name } });
  return configs.toSorted((a, b) => a.spec.sequence - b.spec.sequence);
}

/** Whether Robin has been handed this generation of the Redkey. */
export function coversGeneration(configs: RedkeyConfig[], redkey: Redkey): boolean {
  const {
    metadata: { generation = 0 },
    status,
  } = redkey;
  const newest = configs.at(-1);
  if (!newest || isLeftover(newest, redkey)) return false;
  const annotation = newest.metadata.annotations?.[GENERATION] ?? "";
  // `observedGeneration` is only a fallback: it can move on although no config was created.
  const covered = /^[+-]?\d+$/.test(annotation) ? Number(annotation) : (status?.observedGeneration ?? 0);
  return covered >= generation;
}

/** A config of an earlier Redkey of this name, whose generations say nothing about this one's. */
function isLeftover(config: RedkeyConfig, { metadata }: Redkey): boolean {
  const owner = controllerOf(config);
  return owner ? owner.uid !== metadata.uid : config.metadata.creationTimestamp < metadata.creationTimestamp;
}

/** Adds a config for this generation behind `configs`, and gives the new list. */
export async function createConfig(
  context: RedkeyContext,
  redkey: Redkey,
  spec: RedkeySpec,
  configs: RedkeyConfig[],
): Promise<RedkeyConfig[]> {
  const { name, generation } = redkey.metadata;
  const sequence = (configs.at(-1)?.spec.sequence ?? 0) + 1;
  const metadata = {
    name: `${name}-${sequence}`,
    labels: { ...spec.labels, [CLUSTER_LABEL]: name },
    annotations: { ...spec.annotations, [GENERATION]: String(generation) },
  };
  const wanted = spelt(
    configSpec(spec, sequence),
    configs.map((config) => config.spec),
  );
  try {
    await context.client.create(RedkeyConfig, { metadata, spec: wanted }, { owner: redkey });
  } catch (error) {
    if (!isApiError(error, "AlreadyExists")) throw error;
    const current = await listConfigs(context, redkey);
    if (coversGeneration(current, redkey)) return current;
    throw new Error(`RedkeyConfig ${metadata.name} exists, but not for generation ${generation} of this Redkey`);
  }
  context.metrics.configCreations.add(1, { reason: configs.length > 0 ? "generation_change" : "initial" });
  return listConfigs(context, redkey);
}

function configSpec(spec: RedkeySpec, sequence: number): Draft<RedkeyConfig["spec"]> {
  return {
    sequence,
    primaries: spec.primaries,
    replicasPerPrimary: spec.replicasPerPrimary,
    ephemeral: spec.ephemeral,
    skipIfSuperseded: spec.skipIfSuperseded,
    auth: spec.auth,
    pdb: spec.pdb,
    mode: spec.mode,
    storage: spec.storage,
    storageClassName: spec.storageClassName,
    image: spec.image,
    version: spec.version,
    resources: spec.resources,
    labels: spec.labels,
    annotations: spec.annotations,
    deletePVC: spec.deletePVC,
    purgeKeysOnRebalance: spec.purgeKeysOnRebalance,
    override: spec.override,
    redisConfig: spec.config,
    robinConfig: spec.robin.config,
  };
}

/** Deletes the configs before the last applied one, and gives the rest. */
export async function pruneConfigs(
  context: RedkeyContext,
  redkey: Redkey,
  configs: RedkeyConfig[],
): Promise<RedkeyConfig[]> {
  const outdated = configs.slice(0, Math.max(0, configs.findLastIndex(isApplied)));
  // Behind an applied config with no primaries, it is the only record of what the volumes hold.
  const sized = lastSized(configs);
  if (sized && outdated.includes(sized)) await storeLastApplied(context, redkey, configs);
  for (const config of outdated) {
    if (await context.client.delete(RedkeyConfig, config)) context.metrics.prunedConfigs.add(1);
  }
  return configs.slice(outdated.length);
}
