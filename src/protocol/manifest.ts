import * as z from "zod";
import { Requirements, ResourceRef } from "./query.ts";

export const Role = z.enum(["for", "owns", "reads", "watches"]);
export type Role = z.infer<typeof Role>;

export const SourceSpec = z.object({
  role: Role,
  resource: ResourceRef,
  metadataOnly: z.boolean(),
  labels: Requirements,
  fieldSelector: z.string().optional(),
  namespaces: z.array(z.string()).readonly().optional(),
  optional: z.boolean(),
  index: z.array(z.string()).readonly(),
  changes: z
    .array(z.enum(["generation", "labels", "annotations", "finalizers"]))
    .readonly()
    .optional(),
  terminating: z.boolean(),
  /** The source has a filter or a mapping that is a function. */
  inWorker: z.boolean(),
});
export type SourceSpec = z.infer<typeof SourceSpec>;

export const MetricSpec = z.object({
  name: z.string(),
  type: z.enum(["counter", "gauge", "histogram"]),
  help: z.string(),
  labels: z.array(z.string()).readonly(),
  buckets: z.array(z.number()).readonly().optional(),
});
export type MetricSpec = z.infer<typeof MetricSpec>;

export const Grant = z.object({
  group: z.string(),
  /** A plural, or `plural/subresource`. */
  resource: z.string(),
  verbs: z.array(z.string()),
  /** Known to be cluster-scoped, so that a Role cannot grant it. */
  clusterScoped: z.boolean(),
});
export type Grant = z.infer<typeof Grant>;

export const ControllerSpec = z.object({
  name: z.string(),
  /** A name that it shares with other controllers, and by which the relay's `--controller` may choose them all. */
  partOf: z.string().optional(),
  /** Changes with the code or the settings, and then every object is offered again. */
  version: z.string(),
  /** `for` comes first. */
  sources: z.array(SourceSpec).min(1),
  concurrency: z.int().positive(),
  timeoutMs: z.number().positive(),
  resyncMs: z.number().positive().optional(),
  ignoreOwnWrites: z.boolean(),
  /** It judges an object by the reply to its apply, so the watch event for that version need not wake its key. */
  trustsApplyReplies: z.boolean().optional(),
  /** `--controller` does not apply, because each key needs the owner's consent. The relay verifies this claim. */
  byConsent: z.boolean().optional(),
  dryRun: z.boolean(),
  /** The finalizer of its own objects, then that one's earlier names. */
  finalizers: z.array(z.string()),
  /** Finalizers that it puts on the objects of other controllers, or releases there. */
  guards: z.array(z.string()).optional(),
  formerManagers: z.array(z.string()).readonly(),
  metrics: z.array(MetricSpec),
  grants: z.array(Grant),
  /** Why it cannot run: its settings are wrong. */
  problem: z.string().optional(),
});
export type ControllerSpec = z.infer<typeof ControllerSpec>;

/** Holds back a whole cluster (no field), a controller, or one object. */
export const Pause = z.object({
  controller: z.string().optional(),
  namespace: z.string().optional(),
  name: z.string().optional(),
});
export type Pause = z.infer<typeof Pause>;

/** All that a relay knows of the controllers. */
export const Manifest = z.object({
  /** The version of the Worker's code. */
  code: z.string(),
  /** Counts the changes to the cluster's record. */
  revision: z.number(),
  controllers: z.array(ControllerSpec),
  paused: z.array(Pause),
});
export type Manifest = z.infer<typeof Manifest>;
