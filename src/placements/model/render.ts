import { applyPatch, type Operation, Pointer } from "rfc6902";
import { nestsDeeperThan, stringifyJson } from "../../kube/json.ts";
import { applyMergePatch } from "../../kube/merge-patch.ts";
import { isRecord, own } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { IgnoreRule } from "../../runtime/apply-set/fields/ignore.ts";
import { describeRef, identityOf, type ObjectManifest, refTo } from "../../runtime/apply-set/manifest.ts";
import type { HealthRule } from "../health/rules.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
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
  ignore?: IgnoreRule[] | undefined;
  health?: HealthRule[] | undefined;
  /** It has hooks. A stored revision that lacks this has had all its objects applied as ordinary ones, and still does. */
  hooks?: true | undefined;
  /** The kinds whose statuses the owner wants to hear about, as `groupKindOf` names them. */
  statusKinds: string[];
}

/** A patch or a variable that does not work for a cluster. Its message quotes no value, which could be a Secret's. */
export class RenderError extends Error {
  override readonly name = "RenderError";
}

/** Patches or variables would take the objects past a limit. */
export class RenderLimitError extends RenderError {}

/** The objects of one cluster. They share whatever is unchanged with `content`, so neither may be edited. */
export function render(content: Content, cluster: LabelledCluster): ObjectManifest[] {
  return expand({ ...content, patches: content.patches.filter(({ clusters }) => selects(clusters, cluster)) }, cluster);
}

/** Applies all these patches and fills in variables, and stops at the first object that passes a limit. */
export function expand(
  { objects, patches, namespace, substitute }: Content,
  cluster?: LabelledCluster,
): ObjectManifest[] {
  if (patches.length === 0 && !substitute) return [...objects];
  let total = 0;
  return objects.map((object) => {
    let result = withPatches(object, patches, namespace);
    // Variables can make an object several times larger, so it must fit before they are filled in too.
    if (substitute && result !== object) checkedSize(result);
    if (substitute) result = withVariables(result, cluster);
    total += checkedSize(result);
    if (total <= PLACEMENT_LIMITS.size) return result;
    throw new RenderLimitError(
      `with patches and variables, the objects pass the ${PLACEMENT_LIMITS.size} characters that a placement may have`,
    );
  });
}

function checkedSize(object: ObjectManifest): number {
  const { length } = stringifyJson(object);
  if (length <= PLACEMENT_LIMITS.objectSize) return length;
  throw new RenderLimitError(
    `with patches and variables, ${describeRef(refTo(object))} passes the ${PLACEMENT_LIMITS.objectSize} characters that an object may have`,
  );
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
function withPatches(
  object: ObjectManifest,
  patches: readonly ClusterPatch[],
  namespace: string | undefined,
): ObjectManifest {
  const ref = refTo(object);
  const copied = { size: 0 };
  let result = object;
  for (const { patch } of patches.filter((one) => isTarget(one, object, namespace))) {
    result = Array.isArray(patch)
      ? withOperations(result, patch, copied)
      : (applyMergePatch(result, patch) as ObjectManifest);
    // A controller's limit on kinds is checked on the objects as they were given.
    const named = isRecord(result.metadata) && typeof result.apiVersion === "string";
    if (!named || identityOf(refTo(result)) !== identityOf(ref)) {
      throw new RenderError(`a patch may not change the kind, namespace or name of ${describeRef(ref)}`);
    }
  }
  return result;
}

/** Each `copy` can double an object's size or its depth, so an operation is measured before it is carried out. */
function withOperations(object: ObjectManifest, operations: Operation[], copied: { size: number }): ObjectManifest {
  const result = structuredClone(object);
  const where = describeRef(refTo(object));
  for (const operation of operations) {
    const { op, path } = operation;
    const value =
      "from" in operation ? Pointer.fromJSON(operation.from).get(result) : "value" in operation && operation.value;
    const text = stringifyJson(value ?? null);
    if ("from" in operation) copied.size += text.length;
    if (copied.size > PLACEMENT_LIMITS.objectSize) {
      throw new RenderLimitError(
        `patches may copy and move ${PLACEMENT_LIMITS.objectSize} characters in ${where}, and these do more`,
      );
    }
    const depthLeft = LIMITS.jsonDepth - (path.split("/").length - 1);
    if (nestsDeeperThan(text, depthLeft)) {
      throw new RenderLimitError(`a patch would nest ${where} deeper than ${LIMITS.jsonDepth} levels`);
    }
    if (applyPatch(result, [operation])[0]) {
      const why = op === "test" ? "the value there differs" : "there is no such path";
      throw new RenderError(`cannot ${op} ${path} in ${where}: ${why}`);
    }
  }
  return result;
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
