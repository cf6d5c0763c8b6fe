import * as z from "zod";
import { ApiError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { HookProgress } from "./hooks/progress.ts";
import { describeRef, groupKindOf, identityOf, type ObjectManifest, type ObjectRef, StoredRef } from "./manifest.ts";
import { NAME_DIGEST, ownMarks, SET_ID, type SetIdentity } from "./membership.ts";

const RecordedRef = StoredRef.extend({
  /** The revision of a placement that added the object. */
  since: z.number().optional(),
});
export type RecordedRef = ObjectRef & Pick<z.infer<typeof RecordedRef>, "since">;

const FinishedJob = z.object({
  /** A digest of its Pod template. */
  template: z.string(),
  uid: z.string().optional(),
  failure: z.string().optional(),
  /** As in `SetOrder`. */
  attempt: z.number(),
});
export type FinishedJob = z.infer<typeof FinishedJob>;

/** What has run in the cluster, and must not run again. */
const Runs = z.object({
  hooks: HookProgress.optional(),
  /** By `identityOf`. */
  jobs: z.record(z.string(), FinishedJob).default(() => ({})),
});
export type Runs = z.infer<typeof Runs>;

export type RecordObject = KubeObject & { data?: Record<string, string> };

/**
 * The ConfigMap that lists a set's objects. Only what it lists is ever pruned, so a copy of a member, labels and all,
 * is safe.
 */
export function recordOf(
  set: SetIdentity,
  objects: readonly RecordedRef[],
  note?: string,
  runs?: Runs,
): ObjectManifest {
  const { apiVersion, kind, namespace, name } = set.record;
  const { labels, annotations } = ownMarks(set, SET_ID);
  const joined = (texts: string[]): string => [...new Set(texts)].sort().join(",");
  const others = objects.flatMap((ref) => (ref.namespace && ref.namespace !== namespace ? ref.namespace : []));
  const lines = [...new Map(objects.map((ref) => [identityOf(ref), ref]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, ref]) => JSON.stringify(ref, ["apiVersion", "kind", "namespace", "name", "since"]));
  const listed = new Set(objects.map(identityOf));
  const jobs = Object.entries(runs?.jobs ?? {}).filter(([id]) => listed.has(id));
  // Parsing puts the fields in one order, so that equal runs give equal text.
  const hasRun = (runs?.hooks || jobs.length > 0) && Runs.parse({ ...runs, jobs: Object.fromEntries(jobs) });
  return {
    apiVersion,
    kind,
    metadata: {
      namespace,
      name,
      labels: { ...labels, [NAME_DIGEST]: set.nameDigest },
      annotations: {
        ...annotations,
        "applyset.kubernetes.io/tooling": "outrigger/v1",
        "applyset.kubernetes.io/contains-group-kinds": joined(objects.map(groupKindOf)),
        "applyset.kubernetes.io/additional-namespaces": joined(others),
      },
    },
    data: {
      "objects.json": `[\n${lines.join(",\n")}\n]\n`,
      "runs.json": hasRun ? JSON.stringify(hasRun) : undefined,
      note,
    },
  };
}

export function noteIn(record: RecordObject | undefined): string | undefined {
  return record?.data?.note;
}

export function recordedIn(set: SetIdentity, record: RecordObject | undefined): RecordedRef[] {
  return readKey(set, record, "objects.json", RecordedRef.array().default([]));
}

export function runsIn(set: SetIdentity, record: RecordObject | undefined): Runs {
  return readKey(set, record, "runs.json", Runs.prefault({}));
}

function readKey<T>(set: SetIdentity, record: RecordObject | undefined, key: string, schema: z.ZodType<T>): T {
  const text = record?.data?.[key];
  try {
    return schema.parse(text === undefined ? undefined : JSON.parse(text));
  } catch {
    const message = `${key} in ${describeRef(set.record)} is damaged; delete that ConfigMap, and it is made again`;
    throw new ApiError({ code: 422, reason: "Invalid", message });
  }
}
