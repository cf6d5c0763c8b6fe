import * as z from "zod";
import { ApiError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { describeRef, groupKindOf, identityOf, type ObjectManifest, type ObjectRef } from "./manifest.ts";
import { NAME_DIGEST, ownMarks, SET_ID, type SetIdentity } from "./membership.ts";

const RecordedRef = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /** The revision of a placement that added the object. */
  since: z.number().optional(),
});
export type RecordedRef = ObjectRef & Pick<z.infer<typeof RecordedRef>, "since">;

export type RecordObject = KubeObject & { data?: Record<string, string> };

/**
 * The ConfigMap that lists a set's objects. Only what it lists is ever pruned, so a copy of a member, labels and all,
 * is safe.
 */
export function recordOf(set: SetIdentity, objects: readonly RecordedRef[], note?: string): ObjectManifest {
  const { apiVersion, kind, namespace, name } = set.record;
  const { labels, annotations } = ownMarks(set, SET_ID);
  const joined = (texts: string[]): string => [...new Set(texts)].sort().join(",");
  const others = objects.flatMap((ref) => (ref.namespace && ref.namespace !== namespace ? ref.namespace : []));
  const lines = [...new Map(objects.map((ref) => [identityOf(ref), ref]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, ref]) => JSON.stringify(ref, ["apiVersion", "kind", "namespace", "name", "since"]));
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
    data: { "objects.json": `[\n${lines.join(",\n")}\n]\n`, note },
  };
}

export function noteIn(record: RecordObject | undefined): string | undefined {
  return record?.data?.note;
}

export function recordedIn(set: SetIdentity, record: RecordObject | undefined): RecordedRef[] {
  try {
    return RecordedRef.array().parse(JSON.parse(record?.data?.["objects.json"] ?? "[]"));
  } catch {
    const message = `objects.json in ${describeRef(set.record)} is damaged; delete that ConfigMap, and it is made again`;
    throw new ApiError({ code: 422, reason: "Invalid", message });
  }
}
