import { applyPatch, type Operation } from "rfc6902";
import { applyMergePatch } from "../../kube/merge-patch.ts";
import { isRecord, own } from "../../kube/object.ts";
import { describeRef, identityOf, type ObjectManifest, refTo } from "../apply-set/manifest.ts";
import { type ClusterMatch, type LabelledCluster, selects } from "./spec.ts";

export interface ClusterPatch {
  clusters: ClusterMatch;
  target: { kind: string; namespace?: string | undefined; name?: string | undefined };
  patch: Record<string, unknown> | readonly object[];
}

/** All that decides what a cluster gets. A change to it makes a new revision. */
export interface Content {
  objects: ObjectManifest[];
  patches: ClusterPatch[];
  namespace?: string | undefined;
  substitute: boolean;
  adopt: boolean;
  prune?: "all" | "none" | undefined;
  /** The kinds whose statuses the owner wants to hear about, as `groupKindOf` names them. */
  statusKinds: string[];
}

/** A patch or a variable that does not work for a cluster. Its message quotes no value, which could be a Secret's. */
export class RenderError extends Error {
  override readonly name = "RenderError";
}

/** The objects of one cluster. They share whatever is unchanged with `content`, so neither may be edited. */
export function render(content: Content, cluster: LabelledCluster): ObjectManifest[] {
  const patches = content.patches.filter(({ clusters }) => selects(clusters, cluster));
  return content.objects.map((object) => {
    const patched = withPatches(object, patches, content.namespace);
    return content.substitute ? withVariables(patched, cluster) : patched;
  });
}

export function isTarget({ target }: ClusterPatch, object: ObjectManifest, namespace: string | undefined): boolean {
  const ref = refTo(object, namespace);
  return (
    target.kind === ref.kind &&
    (target.name ?? ref.name) === ref.name &&
    (target.namespace ?? ref.namespace) === ref.namespace
  );
}

/** Applies those of the patches that are aimed at this object. */
export function withPatches(
  object: ObjectManifest,
  patches: readonly ClusterPatch[],
  namespace: string | undefined,
): ObjectManifest {
  const ref = refTo(object);
  let result = object;
  for (const { patch } of patches.filter((one) => isTarget(one, object, namespace))) {
    result = Array.isArray(patch) ? withOperations(result, patch) : (applyMergePatch(result, patch) as ObjectManifest);
    // A controller's limit on kinds is checked on the objects as they were given.
    const named = isRecord(result.metadata) && typeof result.apiVersion === "string";
    if (!named || identityOf(refTo(result)) !== identityOf(ref)) {
      throw new RenderError(`a patch may not change the kind, namespace or name of ${describeRef(ref)}`);
    }
  }
  return result;
}

function withOperations(object: ObjectManifest, operations: Operation[]): ObjectManifest {
  const copy = structuredClone(object);
  const failed = operations[applyPatch(copy, operations).findIndex(Boolean)];
  if (!failed) return copy;
  const why = failed.op === "test" ? "the value there differs" : "there is no such path";
  throw new RenderError(`cannot ${failed.op} ${failed.path} in ${describeRef(refTo(object))}: ${why}`);
}

/** A second dollar sign in front keeps the text as it is. Anything that is not about `cluster` is left alone. */
const VARIABLE = /\$(\$?)\{cluster\.([^}]*)\}/g;

/** Fills in variables. With no cluster it only checks that each is spelt correctly. */
export function withVariables(object: ObjectManifest, cluster?: LabelledCluster): ObjectManifest {
  function lookUp(variable: string): string {
    const where = describeRef(refTo(object));
    if (variable === "id") return cluster?.id ?? "";
    if (!variable.startsWith("labels.")) {
      throw new RenderError(`${where} uses a variable that is neither cluster.id nor cluster.labels.KEY`);
    }
    const key = variable.slice("labels.".length);
    const value = cluster ? own(cluster.labels, key) : "";
    if (value === undefined) throw new RenderError(`${where} needs the label ${key}, which ${cluster?.id} lacks`);
    return value;
  }
  function fill(value: unknown): unknown {
    if (typeof value === "string") {
      return value.replace(VARIABLE, (whole, escaped, variable) => (escaped ? whole.slice(1) : lookUp(variable)));
    }
    if (Array.isArray(value)) return value.map(fill);
    return isRecord(value) ? Object.fromEntries(Object.entries(value).map(([key, part]) => [key, fill(part)])) : value;
  }
  return fill(object) as ObjectManifest;
}
