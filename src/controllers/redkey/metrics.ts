import * as z from "zod";
import { type Context, counter, gauge, histogram } from "../../index.ts";
import type { Redkey, RedkeyConfig } from "./kinds.ts";

const PHASES = ["Configuring", "Ready", "Error"];
const CONFIG_PHASES = ["Pending", "InProgress", "Superseded", "Applied"];

export const metrics = {
  phase: gauge({
    name: "redkey_phase",
    help: "1 for the phase that a Redkey is in, 0 for the others.",
    labels: ["namespace", "name", "phase"],
  }),
  configPhase: gauge({
    name: "redkey_config_phase",
    help: "1 for the phase that a Redkey's active config is in, 0 for the others.",
    labels: ["namespace", "name", "config_phase"],
  }),
  operationInProgress: gauge({
    name: "redkey_operation_in_progress",
    help: "1 for the operation that Robin is carrying out.",
    labels: ["namespace", "name", "operation"],
  }),
  operations: counter({
    name: "redkey_operation_total",
    help: "Operations that ended, by how they ended.",
    labels: ["operation", "result"],
  }),
  operationDuration: histogram({
    name: "redkey_operation_duration_seconds",
    help: "The time from first seeing an operation to its end.",
    labels: ["operation"],
    buckets: [5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600],
  }),
  timeToReady: histogram({
    name: "redkey_time_to_ready_seconds",
    help: "The age of the active config when a Redkey turns Ready.",
    buckets: [5, 10, 20, 30, 60, 120, 300, 600, 900, 1800],
  }),
  stageErrors: counter({
    name: "redkey_reconcile_stage_errors_total",
    help: "Failed reconciles, by the stage that failed.",
    labels: ["stage"],
  }),
  configCreations: counter({
    name: "redkey_config_creations_total",
    help: "RedkeyConfigs created.",
    labels: ["reason"],
  }),
  prunedConfigs: counter({
    name: "redkey_cleanup_deleted_configs_total",
    help: "RedkeyConfigs deleted because a later one was applied.",
  }),
  deploymentChanges: counter({
    name: "redkey_robin_deployment_changes_total",
    help: "Robin Deployments created or patched.",
    labels: ["action"],
  }),
};

/** What the metrics remember between runs. In memory it would be lost at each eviction, and be counted anew. */
export const memory = z.object({
  phase: z.string().optional(),
  operation: z.object({ name: z.string(), startedAt: z.number() }).optional(),
});

export type RedkeyContext = Context<unknown, z.output<typeof memory>, typeof metrics>;

/** Sets a Redkey's gauges, and counts what has ended since the last run. */
export async function recordMetrics(
  { metrics, store }: RedkeyContext,
  redkey: Redkey,
  active?: RedkeyConfig,
): Promise<void> {
  const { namespace = "", name } = redkey.metadata;
  const { phase, status = "" } = redkey.status ?? {};
  const operation = ["", "Ready", "Error"].includes(status) ? undefined : status;

  for (const each of PHASES) metrics.phase.set(Number(each === phase), { namespace, name, phase: each });
  for (const each of active ? CONFIG_PHASES : []) {
    metrics.configPhase.set(Number(each === active?.status?.configPhase), { namespace, name, config_phase: each });
  }
  if (operation) metrics.operationInProgress.set(1, { namespace, name, operation });

  const now = Date.now();
  const before = store.get() ?? {};
  const continues = before.operation?.name === operation;
  // Stored before anything is counted, so that a run that fails here does not count it twice.
  await store.set({
    phase: active ? phase : before.phase,
    operation: continues ? before.operation : operation ? { name: operation, startedAt: now } : undefined,
  });

  const secondsSince = (time: number) => Math.max(0, now - time) / 1000;
  if (before.operation && !continues) {
    const result = operation ? "superseded" : phase === "Error" || status === "Error" ? "error" : "success";
    metrics.operations.add(1, { operation: before.operation.name, result });
    metrics.operationDuration.observe(secondsSince(before.operation.startedAt), { operation: before.operation.name });
  }
  if (active && phase === "Ready" && before.phase !== "Ready") {
    metrics.timeToReady.observe(secondsSince(Date.parse(active.metadata.creationTimestamp)));
  }
}
