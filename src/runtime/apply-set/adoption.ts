// A field stays as long as any manager owns it. So when a set adopts an object, the tools that deployed it give up the
// fields that the manifest names, which a later manifest can then drop. They keep the others, which nothing then removes.
import { type FieldSet, isRecord, type KubeObject, type ManagedFieldsEntry, own } from "../../kube/object.ts";
import { identifies } from "../client/drift.ts";
import { fieldSetOf, hasPath, mergeFieldSets, withoutPath } from "../client/field-sets.ts";
import { HOLDER } from "./fields/held.ts";
import type { ObjectManifest } from "./manifest.ts";
import { POLICY, PRUNE, SET, type SetIdentity } from "./membership.ts";
import { isCustom } from "./order.ts";

/** Holds the fields that another set applied under the same field manager, and that the manifest does not name. */
const BEFORE_ADOPTION = "before-adoption";
const TOOLS = /^(helm|kubectl|kustomize|argocd|before-first-apply|before-adoption)/;

/** Whether a field manager is a tool with which people deploy or edit objects. */
export function isDeployTool(manager = ""): boolean {
  return TOOLS.test(manager);
}

const pathTo = (annotation: string): string[] => ["f:metadata", "f:annotations", `f:${annotation}`];

/** The `managedFields` that an object needs before `manager` applies `body` to it for a set that it is not yet in. */
export function planAdoption(
  live: KubeObject,
  body: ObjectManifest,
  set: SetIdentity,
  manager: string,
): ManagedFieldsEntry[] {
  const { annotations, managedFields = [] } = live.metadata;
  const lastHolder = own(annotations, SET);
  // What the last holder noted about deleting goes to this manager, so that its first apply replaces it.
  const notes = [SET, POLICY, ...(lastHolder && own(annotations, PRUNE) === "true" ? [PRUNE] : [])].map(pathTo);
  const { data, stringData } = body as { data?: object; stringData?: object };
  const named = stringData ? { ...body, data: { ...data, ...stringData } } : body;

  let ours = notes.map(fieldSetOf).reduce(mergeFieldSets);
  let earlier: FieldSet = {};
  const others = managedFields.flatMap((entry): ManagedFieldsEntry[] => {
    if (entry.subresource) return [entry];
    const fields = entry.fieldsV1 ?? {};
    const isOurs = [manager, HOLDER].includes(entry.manager ?? "") && entry.operation === "Apply";
    const givesUp = isOurs || isDeployTool(entry.manager) || hasPath(fields, pathTo(SET));
    const left = notes.reduce(withoutPath, givesUp ? unnamed(fields, named, isCustom(body) ? Infinity : 2) : fields);
    if (isOurs && lastHolder === set.fullName) ours = mergeFieldSets(ours, fields);
    else if (isOurs || entry.manager === BEFORE_ADOPTION) earlier = mergeFieldSets(earlier, left);
    else return [{ ...entry, fieldsV1: left }];
    return [];
  });
  const applied = { operation: "Apply", apiVersion: body.apiVersion, fieldsType: "FieldsV1" };
  return [
    ...others,
    { ...applied, manager: BEFORE_ADOPTION, fieldsV1: earlier },
    { ...applied, manager, fieldsV1: ours },
  ];
}

/**
 * The part of `fields` that `wanted` does not name. A list item that it names, such as a container, is given up whole,
 * and so is what it names `depth` levels down, apart from metadata. Whoever created those owns their defaults, which
 * would keep a dropped probe, volume source or conversion webhook half alive.
 */
function unnamed(fields: FieldSet, wanted: unknown, depth: number): FieldSet {
  const steps = Object.entries(fields).flatMap(([step, below]): [string, FieldSet][] => {
    if (step === ".") return [];
    const isField = step.startsWith("f:");
    const part = isField
      ? own(isRecord(wanted) ? wanted : {}, step.slice(2))
      : (Array.isArray(wanted) ? wanted : []).find((item) => identifies(JSON.parse(step.slice(2)), item));
    if (part === undefined) return depth <= 0 && isField ? [] : [[step, below]];
    const left = unnamed(below, part, step === "f:metadata" ? Infinity : isField ? depth - 1 : 0);
    return Object.keys(left).length > 0 ? [[step, left]] : [];
  });
  return Object.fromEntries(steps);
}
