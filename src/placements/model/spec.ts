import * as z from "zod";
import { type Duration, parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import { DNS_LABEL, isRecord, type KubeObject } from "../../kube/object.ts";
import { type LabelSelector, meetsAll, requirementsOf, type Selector } from "../../kube/selector.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { isPathSegment, Requirements } from "../../protocol/query.ts";
import { type IgnoreRule, IgnoreRules } from "../../runtime/apply-set/fields/ignore.ts";
import type { ObjectManifest } from "../../runtime/apply-set/manifest.ts";
import type { JsonPatch } from "../../runtime/client/types.ts";
import { type HealthRule, HealthRules } from "../health/rules.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";

/** Clusters by their labels, by their ids, or by both at once. `{}` is every cluster. */
export type ClusterSelector = Selector | (LabelSelector & { ids: readonly string[] });

/** Which objects go to which clusters, and how a change to them is rolled out. */
export interface PlacementSpec {
  clusters: ClusterSelector;
  objects: readonly (ObjectManifest | KubeObject)[];
  /** The namespace of the objects that need one and name none. */
  namespace?: string | undefined;
  /** Without this, every cluster gets a change at once. */
  rollout?:
    | {
        /** In order. A cluster is in the first wave that selects it, and those that none selects come last. */
        waves?: readonly (LabelSelector & { ids?: readonly string[]; name?: string; approval?: boolean })[];
        /** A number of clusters, or a share of them such as `"25%"`. */
        maxConcurrent?: number | string;
        /** How long a wave stays healthy before the next begins. */
        soak?: Duration;
        /** A cluster that is not healthy after this long has failed. */
        deadline?: Duration;
        /** One failed cluster more than this halts the rollout. */
        maxFailures?: number;
        /** Runs a chart's test hooks in each cluster, which is healthy only once they have passed. */
        tests?: boolean;
        /** With `undo`, a rollout that would halt goes back to the last complete revision. */
        onFailure?: "halt" | "undo";
      }
    | undefined;
  /** What happens to the objects of a cluster that stops matching. By default they stay until somebody confirms. */
  removal?: "confirm" | "automatic" | undefined;
  /** Changes for some clusters, made in order. `patch` is a JSON merge patch, or a JSON Patch if it is a list. */
  patches?:
    | readonly {
        clusters: ClusterSelector;
        target: { kind: string; namespace?: string; name?: string };
        patch: Readonly<Record<string, unknown>> | JsonPatch;
      }[]
    | undefined;
  /** Fills in the cluster's id and labels where a string value asks for them. */
  substitute?: boolean | undefined;
  /** Takes over objects that exist already and belong to no other placement. */
  adopt?: boolean | undefined;
  /** `all` deletes Namespaces, CRDs, claims and volumes too once they are no longer wanted. `none` deletes nothing. */
  prune?: "all" | "none" | undefined;
  /** In each cluster, these placements are healthy before this one is applied, and are removed after it. */
  dependsOn?: readonly string[] | undefined;
  /** Fields that are sent when an object is created, and then left to others. */
  ignore?: readonly IgnoreRule[] | undefined;
  /** For kinds whose conditions are not the usual ones. */
  health?: readonly HealthRule[] | undefined;
}

export const DEFAULT_DEADLINE_MS = 600_000;

/** A `ClusterSelector` in the one spelling that is stored. */
export const ClusterMatch = z.object({ labels: Requirements, ids: z.array(z.string()).optional() });
export type ClusterMatch = z.infer<typeof ClusterMatch>;

/** A placement's `rollout`, with its defaults filled in. */
export const Strategy = z.object({
  waves: z.array(z.object({ name: z.string().optional(), clusters: ClusterMatch, approval: z.boolean() })),
  maxConcurrent: z.union([z.int(), z.string()]).optional(),
  soakMs: z.number(),
  deadlineMs: z.number(),
  maxFailures: z.int(),
  tests: z.literal(true).optional(),
  /** Absent for `halt`. */
  onFailure: z.literal("undo").optional(),
});
export type Strategy = z.infer<typeof Strategy>;

/** The parts of a placement that make no new revision when they change. */
export const Settings = z.object({
  clusters: ClusterMatch,
  /** Absent if every cluster gets a change at once. */
  strategy: Strategy.optional(),
  removal: z.enum(["confirm", "automatic"]),
});
export type Settings = z.infer<typeof Settings>;

/** What a selector needs to know of a cluster. */
export interface LabelledCluster {
  id: string;
  labels: Readonly<Record<string, string>>;
}

export function selects({ labels, ids }: ClusterMatch, cluster: LabelledCluster): boolean {
  return (ids?.includes(cluster.id) ?? true) && meetsAll(labels, cluster.labels);
}

export function anySelects(selectors: readonly ClusterMatch[], cluster: LabelledCluster): boolean {
  return selectors.some((selector) => selects(selector, cluster));
}

export const PlacementName = z.string().regex(DNS_LABEL, "a name is up to 63 lower-case letters, digits and dashes");

const Text = z.string("expected text; put a number or a word such as true or no in quotes");
const TextMap = z.record(z.string(), Text);

const SELECTOR_FIELDS = {
  matchLabels: TextMap.optional(),
  matchExpressions: z
    .array(z.strictObject({ key: z.string(), operator: z.string(), values: z.array(Text).optional() }))
    .optional(),
  ids: z.array(ClusterId).optional(),
};
const SelectorFields = z.strictObject(SELECTOR_FIELDS, {
  error: ({ input }) => (input == null ? "say which clusters: matchLabels, ids, or {} for all of them" : undefined),
});

function matchOf(selector: z.infer<typeof SelectorFields>, context: z.RefinementCtx): ClusterMatch {
  const { matchLabels = {}, matchExpressions, ids } = selector;
  try {
    return { labels: requirementsOf({ matchLabels, matchExpressions }), ids: ids?.toSorted() };
  } catch (error) {
    context.addIssue({ code: "custom", message: messageOf(error) });
    return z.NEVER;
  }
}

/** Plain labels stand for `matchLabels`, as they do everywhere else in the API. */
function withPlainLabels(given: unknown): unknown {
  if (!isRecord(given) || Object.keys(SELECTOR_FIELDS).some((field) => Object.hasOwn(given, field))) return given;
  return Object.values(given).some((value) => typeof value === "object") ? given : { matchLabels: given };
}

const Clusters = z.preprocess(withPlainLabels, SelectorFields).transform(matchOf);

const LONGEST_MS = parseDuration("720h");

function span(shortestMs: number): z.ZodType<number, Duration> {
  return z.union([z.string(), z.number()]).transform((given, context) => {
    try {
      const ms = parseDuration(given);
      if (ms >= shortestMs && ms <= LONGEST_MS) return ms;
      context.addIssue({ code: "custom", message: `expected a duration from ${shortestMs / 1000}s to 720h` });
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
    return z.NEVER;
  });
}

const Wave = z
  .strictObject({ ...SELECTOR_FIELDS, name: PlacementName.optional(), approval: z.boolean().default(false) })
  .transform(({ name, approval, ...selector }, context) => ({ name, approval, clusters: matchOf(selector, context) }));

const CONCURRENCY = 'expected a number of clusters from 1, or a share such as "25%"';

const Rollout = z
  .strictObject({
    waves: z.array(Wave).max(PLACEMENT_LIMITS.waves).default([]),
    maxConcurrent: z
      .union([z.int().min(1, CONCURRENCY), z.string().regex(/^([1-9]\d?|100)%$/, CONCURRENCY)], CONCURRENCY)
      .optional(),
    soak: span(0).default(0),
    deadline: span(1000).default(DEFAULT_DEADLINE_MS),
    maxFailures: z.int().min(0).default(0),
    tests: z.boolean().optional(),
    onFailure: z.enum(["halt", "undo"]).optional(),
  })
  .transform(
    ({ soak, deadline, tests, onFailure, ...rest }): Strategy => ({
      ...rest,
      soakMs: soak,
      deadlineMs: deadline,
      ...(tests && { tests }),
      ...(onFailure === "undo" && { onFailure }),
    }),
  );

/** A chart prints a label or an annotation with no value where one of its own values is unset. */
const Texts = z.record(z.string(), Text.nullable()).nullish();

const ObjectShape = z.looseObject({
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/, "expected an API version such as v1 or apps/v1"),
  kind: z.string().regex(/^[A-Z][A-Za-z0-9]*$/, "expected a kind such as ConfigMap"),
  metadata: z.looseObject({
    name: z
      .string("every object needs a name, as text; generateName cannot be applied")
      .refine(isPathSegment, "not a valid name"),
    namespace: Text.refine((name) => name === "" || isPathSegment(name), "not a valid namespace").nullish(),
    labels: Texts,
    annotations: Texts,
  }),
});

const Pointer = z.string().regex(/^\//, "expected a JSON pointer such as /spec/replicas");
const Value = z.unknown().refine((value) => value !== undefined, "this operation needs a value");
const Operation = z.discriminatedUnion("op", [
  z.strictObject({ op: z.enum(["add", "replace", "test"]), path: Pointer, value: Value }),
  z.strictObject({ op: z.literal("remove"), path: Pointer }),
  z.strictObject({ op: z.enum(["move", "copy"]), path: Pointer, from: Pointer }),
]);

const Patch = z.strictObject({
  clusters: Clusters,
  target: z.strictObject({ kind: z.string(), namespace: z.string().optional(), name: z.string().optional() }),
  patch: z.union(
    [z.array(Operation), z.record(z.string(), z.unknown())],
    "expected a merge patch, or a list of operations with op, path and value",
  ),
});

export const Spec = z.strictObject({
  clusters: Clusters,
  objects: z
    .array(ObjectShape, "expected a list of objects")
    .max(PLACEMENT_LIMITS.objects, `a placement may hold ${PLACEMENT_LIMITS.objects} objects; split it`),
  namespace: PlacementName.optional(),
  rollout: Rollout.optional(),
  removal: z.enum(["confirm", "automatic"]).default("confirm"),
  patches: z.array(Patch).max(PLACEMENT_LIMITS.patches).default([]),
  substitute: z.boolean().default(false),
  adopt: z.boolean().default(false),
  prune: z.enum(["all", "none"]).optional(),
  dependsOn: z
    .array(PlacementName, "expected a list of placements' names")
    .max(PLACEMENT_LIMITS.dependencies)
    .transform((names) => (names.length > 0 ? [...new Set(names)].sort() : undefined))
    .optional(),
  ignore: IgnoreRules.optional(),
  health: HealthRules.optional(),
});
