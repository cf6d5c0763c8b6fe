import * as z from "zod";
import { KeyListing } from "../backup/protocol/keys.ts";
import { LogPage, QueryPage } from "./lookups.ts";
import { Cause, Key, Outcome } from "./run.ts";

// What a relay tells administrators. Times are milliseconds since 1970, and all text may come from the cluster.

export const WriteRecord = z.object({
  /** `create`, `update`, `patch`, `apply` or `delete`. */
  verb: z.string(),
  /** As kubectl names it: `pods`, `deployments.apps`. */
  resource: z.string(),
  namespace: z.string().optional(),
  name: z.string().optional(),
  subresource: z.string().optional(),
  /** The HTTP status, or 0 where there was no answer. */
  code: z.number(),
  /** In a dry run: what would have changed, each value as JSON. A side on which the field is not set has no value. */
  fields: z
    .array(z.object({ path: z.string(), before: z.string().optional(), after: z.string().optional() }))
    .optional(),
});
export type WriteRecord = z.infer<typeof WriteRecord>;

export const RunRecord = Key.extend({
  run: z.string(),
  startedAt: z.number(),
  durationMs: z.number(),
  causes: z.array(Cause),
  outcome: Outcome,
  error: z.string().optional(),
  attempt: z.number().optional(),
  requeueAfterMs: z.number().optional(),
  /** Tunnel messages and outside calls. */
  calls: z.number(),
  rowsWritten: z.number(),
  writeCount: z.number(),
  /** The first of them. */
  writes: z.array(WriteRecord),
  dryRun: z.boolean().optional(),
});
export type RunRecord = z.infer<typeof RunRecord>;

/** The `Ready` or `Available` condition of an object, where that is false. */
export const Waiting = z.object({
  condition: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
});
export type Waiting = z.infer<typeof Waiting>;

export const KeyReport = Key.extend({
  kind: z.string(),
  exists: z.boolean(),
  /** `slowed`: it loops. `held`: its kind is not served. `unknown`: the relay is away. */
  state: z.enum(["idle", "queued", "running", "paused", "slowed", "held", "unknown"]),
  dueAt: z.number().optional(),
  /** Present while the key is failing, even if the run that failed was an earlier relay's. */
  lastError: z.string().optional(),
  waiting: Waiting.optional(),
  /** Newest first. */
  runs: z.array(RunRecord),
});
export type KeyReport = z.infer<typeof KeyReport>;

export const Problem = z.object({
  type: z.enum(["missing-crd", "forbidden", "unreachable", "unserved", "settings", "mapping"]),
  message: z.string(),
});
export type Problem = z.infer<typeof Problem>;

export const ControllerStatus = z.object({
  name: z.string(),
  kind: z.string(),
  /** `waiting`: for its kinds or settings. `excluded`: by the relay's own configuration. */
  state: z.enum(["running", "waiting", "paused", "excluded"]),
  dryRun: z.boolean(),
  problems: z.array(Problem),
  objects: z.number(),
  queued: z.number(),
  running: z.number(),
  /** Since the relay started. */
  runs: z.number(),
  errors: z.number(),
  failingCount: z.number(),
  slowedCount: z.number(),
  /** Some of the keys that fail or are slowed, each with its last run. */
  troubled: z.array(KeyReport),
  /** The objects that are not ready or not available and whose runs do not fail, and some of them. */
  waitingCount: z.number(),
  waiting: z.array(KeyReport),
  /** The last ten minutes in steps of ten seconds, oldest first. `totalMs` is the time that the runs took. */
  activity: z.array(z.object({ at: z.number(), runs: z.number(), errors: z.number(), totalMs: z.number() })),
});
export type ControllerStatus = z.infer<typeof ControllerStatus>;

export const RelayStatus = z.object({
  now: z.number(),
  readOnly: z.boolean(),
  namespaces: z.array(z.string()).readonly().optional(),
  /** Why its batches do not reach the Worker, if they do not. */
  batchProblem: z.string().optional(),
  controllers: z.array(ControllerStatus),
  /** The newest runs of all keys. */
  recent: z.array(RunRecord),
});
export type RelayStatus = z.infer<typeof RelayStatus>;

export const HeldFinalizers = z.array(
  z.object({
    controller: z.string(),
    finalizer: z.string(),
    resource: z.string(),
    count: z.number(),
    /** `namespace/name` of the first few. */
    examples: z.array(z.string()),
    /** No controller that runs here will release it. */
    stranded: z.boolean(),
    /** Why its holders could not be counted. */
    problem: z.string().optional(),
  }),
);
export type HeldFinalizers = z.infer<typeof HeldFinalizers>;

export const MissingPermissions = z.array(
  z.object({ controller: z.string(), verb: z.string(), resource: z.string(), namespace: z.string().optional() }),
);
export type MissingPermissions = z.infer<typeof MissingPermissions>;

export const MetricFamilies = z.array(
  z.object({
    name: z.string(),
    help: z.string(),
    type: z.string(),
    /** `suffix` is `_bucket`, `_sum` or `_count` in a histogram, and otherwise empty. */
    series: z.array(z.object({ suffix: z.string(), labels: z.record(z.string(), z.string()), value: z.number() })),
  }),
);
export type MetricFamilies = z.infer<typeof MetricFamilies>;

/** The answer to each `Question`. */
export const REPORTS = {
  nothing: z.boolean(),
  wake: z.boolean(),
  trigger: z.boolean(),
  status: RelayStatus,
  metrics: MetricFamilies,
  finalizers: HeldFinalizers,
  permissions: MissingPermissions,
  why: z.array(KeyReport),
  objects: z.object({ now: z.number(), total: z.number(), objects: z.array(KeyReport) }),
  keys: KeyListing,
  logs: LogPage,
  query: QueryPage,
  failing: z.boolean(),
  webhook: z.boolean(),
};
export type Report<About extends keyof typeof REPORTS> = z.infer<(typeof REPORTS)[About]>;

/** How a relay answers a `Question`. */
export const Reported = z.object({ report: z.unknown().optional(), error: z.string().optional() });
