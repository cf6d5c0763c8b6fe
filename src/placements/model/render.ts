import { applyPatch, type Operation, Pointer } from "rfc6902";
import { nestsDeeperThan, stringifyJson } from "../../kube/json.ts";
import { applyMergePatch } from "../../kube/merge-patch.ts";
import { isRecord, own } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { IgnoreRule } from "../../runtime/apply-set/fields/ignore.ts";
import { describeRef, identityOf, type ObjectManifest, refTo } from "../../runtime/apply-set/manifest.ts";
import { NAMED_BY } from "../../runtime/apply-set/membership.ts";
import type { HealthRule } from "../health/rules.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
import { RenderError, RenderLimitError } from "./render-error.ts";
import { type ClusterMatch, type LabelledCluster, selects } from "./spec.ts";
import { hasVariableName, tooLarge, type ValuedCluster, variablesIn, withVariables } from "./variables.ts";

export { RenderError, RenderLimitError };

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
  dependsOn?: string[] | undefined;
  ignore?: IgnoreRule[] | undefined;
  health?: HealthRule[] | undefined;
  /** It has hooks. A stored revision that lacks this has had all its objects applied as ordinary ones, and still does. */
  hooks?: true | undefined;
  /** The kinds whose statuses the owner wants to hear about, as `groupKindOf` names them. */
  statusKinds: string[];
}

/** The objects of one cluster. They share whatever is unchanged with `content`, so neither may be edited. */
export function render(content: Content, cluster: ValuedCluster): ObjectManifest[] {
  return expand({ ...content, patches: patchesFor(content, cluster) }, cluster);
}

export function patchesFor({ patches }: Content, cluster: LabelledCluster): ClusterPatch[] {
  return patches.filter(({ clusters }) => selects(clusters, cluster));
}

/**
 * The `NAMED_BY` of the objects that have one. A changed value or label renames such an object, and is no order to delete
 * the one with the old name. So these are kept for as long as a revision has them.
 */
export function variableNames({ objects, namespace, substitute }: Content): string[] {
  return substitute ? objects.filter(hasVariableName).map((object) => identityOf(refTo(object, namespace))) : [];
}

/** An object, and a number that the length of its JSON does not exceed. Measuring each result would be slow. */
interface Sized {
  object: ObjectManifest;
  atMost: number;
}

/** Applies all these patches and, for a cluster, fills in variables. It stops at the first object that passes a limit. */
export function expand(
  { objects, patches, namespace, substitute }: Content,
  cluster?: ValuedCluster,
): ObjectManifest[] {
  if (patches.length === 0 && !substitute) return [...objects];
  const results: ObjectManifest[] = [];
  let total = 0;
  for (const object of objects) {
    const aimed = patches.filter((one) => isTarget(one, object, namespace)).map(({ patch }) => patch);
    // Variables can make an object several times larger, so it must fit before they are filled in too.
    let result = checkedSize(withPatches(object, aimed));
    if (substitute && cluster && [object, ...aimed].some((part) => variablesIn(part).needsFilling)) {
      result = checkedSize(filledIn(result, cluster, namespace));
    }
    results.push(result.object);
    total += result.atMost;
    if (total > PLACEMENT_LIMITS.size) total = results.reduce((sum, one) => sum + sizeOf(one), 0);
    if (total > PLACEMENT_LIMITS.size) {
      throw new RenderLimitError(
        `with patches and variables, the objects pass the ${PLACEMENT_LIMITS.size} characters that a placement may have`,
      );
    }
  }
  return results;
}

function filledIn({ object, atMost }: Sized, cluster: ValuedCluster, namespace: string | undefined): Sized {
  const { filled, grown } = withVariables(object, cluster, PLACEMENT_LIMITS.objectSize);
  if (!hasVariableName(object)) return { object: filled, atMost: atMost + grown };
  const mark = { metadata: { annotations: { [NAMED_BY]: identityOf(refTo(object, namespace)) } } };
  return { object: applyMergePatch(filled, mark) as ObjectManifest, atMost: atMost + grown + sizeOf(mark) };
}

const sizes = new WeakMap<object, number>();

function sizeOf(part: object): number {
  const size = sizes.get(part) ?? stringifyJson(part).length;
  sizes.set(part, size);
  return size;
}

function checkedSize({ object, atMost }: Sized): Sized {
  const size = atMost > PLACEMENT_LIMITS.objectSize ? sizeOf(object) : atMost;
  if (size <= PLACEMENT_LIMITS.objectSize) return { object, atMost: size };
  throw new RenderLimitError(tooLarge(object, PLACEMENT_LIMITS.objectSize));
}

export function isTarget({ target }: ClusterPatch, object: ObjectManifest, namespace: string | undefined): boolean {
  const ref = refTo(object, namespace);
  return (
    target.kind === ref.kind &&
    (target.name ?? ref.name) === ref.name &&
    (target.namespace ?? ref.namespace) === ref.namespace
  );
}

function withPatches(object: ObjectManifest, patches: readonly ClusterPatch["patch"][]): Sized {
  const ref = refTo(object);
  const copied = { size: 0 };
  let result = object;
  for (const patch of patches) {
    result = Array.isArray(patch)
      ? withOperations(result, patch, copied)
      : (applyMergePatch(result, patch) as ObjectManifest);
    // A controller's limit on kinds is checked on the objects as they were given.
    const named = isRecord(result.metadata) && typeof result.apiVersion === "string";
    if (!named || identityOf(refTo(result)) !== identityOf(ref)) {
      throw new RenderError(`a patch may not change the kind, namespace or name of ${describeRef(ref)}`);
    }
  }
  return { object: result, atMost: patches.reduce((sum, patch) => sum + sizeOf(patch), sizeOf(object) + copied.size) };
}

/** Each `copy` can double an object's size or its depth, so an operation is measured before it is carried out. */
function withOperations(object: ObjectManifest, operations: Operation[], copied: { size: number }): ObjectManifest {
  const result = { ...object };
  const copies = new Set<unknown>();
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
    unshare(result, path, copies);
    if (operation.op === "move") unshare(result, operation.from, copies);
    if (applyPatch(result, [operation])[0]) {
      const why = op === "test" ? "the value there differs" : "there is no such path";
      throw new RenderError(`cannot ${op} ${path} in ${where}: ${why}`);
    }
  }
  return result;
}

/** Replaces each map and list on the way to `path` with a copy, unless it is one, so that an operation may edit it. */
function unshare(root: object, path: string, copies: Set<unknown>): void {
  let parent = root as Record<string, unknown>;
  for (const key of Pointer.fromJSON(path).tokens.slice(1, -1)) {
    // The library passes over these keys, so that a patch cannot reach a prototype.
    if (key === "__proto__" || key === "constructor" || key === "prototype") continue;
    const part = own(parent, key);
    if (typeof part !== "object" || part === null) return;
    if (!copies.has(part)) parent[key] = Array.isArray(part) ? [...part] : { ...part };
    parent = parent[key] as Record<string, unknown>;
    copies.add(parent);
  }
}
