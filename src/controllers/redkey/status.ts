import { deepEqual, findCondition, setCondition, timestamp } from "../../index.ts";
import type { Redkey, RedkeyConfig, RedkeyStatus } from "./kinds.ts";
import type { RedkeyContext } from "./metrics.ts";

type Condition = Omit<NonNullable<RedkeyStatus["conditions"]>[number], "lastTransitionTime">;
type Changes = Partial<Omit<RedkeyStatus, "conditions">> & { conditions?: Condition[] };

const HEALTH = [
  "Healthy",
  "MembershipHealthy",
  "SlotsCovered",
  "SlotsBalanced",
  "ReplicasBalanced",
  "ClusterCheckPassing",
];
const NO_SUBSTATUS = { status: "", upgradingPartition: 0 };

export function isApplied(config: RedkeyConfig): boolean {
  return config.status?.configPhase === "Applied";
}

function isFinished(config: RedkeyConfig | undefined): boolean {
  return config?.status?.configPhase === "Applied" || config?.status?.configPhase === "Superseded";
}

/** The config that the Redkey's status follows. */
export function activeConfig(configs: RedkeyConfig[]): RedkeyConfig | undefined {
  return configs.find(({ status }) => status?.configPhase === "InProgress") ?? configs[0];
}

/** The last applied config that has primaries: the shape of the data on the volumes. */
export function lastSized(configs: RedkeyConfig[]): RedkeyConfig | undefined {
  return configs.findLast((config) => isApplied(config) && config.spec.primaries > 0);
}

/** Reflects Robin's progress on the Redkey. */
export function aggregateStatus(context: RedkeyContext, redkey: Redkey, configs: RedkeyConfig[]): Promise<Redkey> {
  const active = activeConfig(configs);
  const robin = active?.status;
  // The status speaks for this generation, which is in the newest config, and Robin may not have begun on that.
  const terminal = isFinished(active) && isFinished(configs.at(-1));
  const phase = !terminal ? "Configuring" : robin?.status === "Error" ? "Error" : "Ready";
  const health = HEALTH.map((type): Condition => {
    const reported = terminal && robin?.status === "Ready" && findCondition(robin.conditions, type);
    if (!reported) return { type, status: "Unknown", reason: "Reconciling", message: "" };
    return { type, status: reported.status, reason: reported.reason, message: reported.message };
  });
  return changeStatus(context, redkey, (current) => ({
    phase,
    replicas: current.spec?.primaries || undefined,
    status: robin?.status || undefined,
    substatus: robin?.substatus ?? NO_SUBSTATUS,
    nodes: robin?.nodes ?? {},
    // Not `current`'s: after a conflict that may be a generation which this run has not acted on.
    observedGeneration: redkey.metadata.generation,
    conditions: [...phaseConditions(phase, "StatusAggregated"), ...health],
    ...lastApplied(redkey, configs),
  }));
}

/** Reports that nothing is left running. The health conditions and `lastApplied*` stay. */
export function writeZeroStatus(context: RedkeyContext, redkey: Redkey): Promise<Redkey> {
  return changeStatus(context, redkey, () => ({
    phase: "Ready",
    replicas: undefined,
    status: undefined,
    substatus: NO_SUBSTATUS,
    nodes: {},
    observedGeneration: redkey.metadata.generation,
    conditions: phaseConditions("Ready", "ScaledToZero"),
  }));
}

/** Records the shape that a cluster with storage must come back from zero in. The CRD holds it to that. */
export async function storeLastApplied(context: RedkeyContext, redkey: Redkey, configs: RedkeyConfig[]): Promise<void> {
  const shape = lastApplied(redkey, configs);
  if (shape) await changeStatus(context, redkey, () => shape);
}

function lastApplied(redkey: Redkey, configs: RedkeyConfig[]): Changes | undefined {
  const sized = lastSized(configs)?.spec;
  if (!sized || redkey.spec?.ephemeral !== false) return undefined;
  return {
    lastAppliedPrimaries: sized.primaries,
    lastAppliedReplicasPerPrimary: sized.replicasPerPrimary || undefined,
  };
}

function phaseConditions(phase: string, reason: string): Condition[] {
  const holds = { Ready: phase === "Ready", ConfigPending: phase === "Configuring", Error: phase === "Error" };
  return Object.entries(holds).map(([type, is]) => ({ type, status: is ? "True" : "False", reason, message: "" }));
}

/** Lays `changes` over the status. `lastUpdatedAt` moves only with another field, or each write would cause the next. */
async function changeStatus(
  { client }: RedkeyContext,
  redkey: Redkey,
  changes: (current: Redkey) => Changes,
): Promise<Redkey> {
  const change = (current: Redkey): void => {
    const { conditions = [], ...fields } = changes(current);
    const status: RedkeyStatus = { phase: "Configuring", nodes: {}, ...current.status, ...fields };
    for (const condition of conditions) status.conditions = setCondition(status.conditions, condition);
    if (!deepEqual(status, current.status)) current.status = { ...status, lastUpdatedAt: timestamp() };
  };
  return (await client.edit(redkey, change, { subresource: "status" })) ?? redkey;
}
