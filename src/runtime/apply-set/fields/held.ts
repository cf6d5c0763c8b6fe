// Some stored fields can be neither repeated in an apply nor dropped from it: a Secret's values, which a set never
// reads, and items that share a key. A second field manager holds those for the set, so that an apply passes them by.
import { deepEqual, type FieldSet, type KubeObject, type ManagedFieldsEntry } from "../../../kube/object.ts";
import { appliedFields, fieldSetOf, hasPath, mergeFieldSets, withoutPath } from "../../client/field-sets.ts";
import { below, covers, type Path, type Spot } from "./spots.ts";

export const HOLDER = "outrigger-held";

/**
 * The `managedFields` with which just these paths of steps are held, or `undefined` if they are already. What is no
 * longer held goes back to `manager`, whose next apply can then remove it.
 */
export function planHolding(
  live: KubeObject,
  manager: string,
  paths: readonly (readonly string[])[],
): ManagedFieldsEntry[] | undefined {
  const [ours, before] = [appliedFields(live, manager), appliedFields(live, HOLDER)];
  const held = paths.map(fieldSetOf).reduce<FieldSet>(mergeFieldSets, {});
  if (deepEqual(held, before) && !paths.some((path) => hasPath(ours, path))) return undefined;
  const others = (live.metadata.managedFields ?? []).filter(
    (entry) => entry.subresource || entry.operation !== "Apply" || ![manager, HOLDER].includes(entry.manager ?? ""),
  );
  const applied = { operation: "Apply", apiVersion: live.apiVersion, fieldsType: "FieldsV1" };
  return [
    ...others,
    { ...applied, manager: HOLDER, fieldsV1: held },
    { ...applied, manager, fieldsV1: paths.reduce(withoutPath, mergeFieldSets(ours, before)) },
  ];
}

/**
 * The fields of a Secret that its apply omits, and the steps to those of them that are held. `claims`: the Secret is
 * being adopted, and a blank in the manifest must not wipe what it has.
 */
export function secretFields(
  root: Spot,
  holding: FieldSet,
  ignored: readonly Path[],
  claims: boolean,
): { omitted: Path[]; held: string[][] } {
  const data = below(root, "data");
  const owners = Object.keys({ ...data.owned, ...holding["f:data"] }).filter((step) => step !== ".");
  const keys = new Set([...Object.keys(data.wanted ?? {}), ...owners.map((step) => step.slice(2))]);
  const patterns = ignored.map(([first = "", ...rest]) => [first === "stringData" ? "data" : first, ...rest]);
  const fields = [below(root, "type"), below(root, "immutable"), ...[...keys].map((key) => below(data, key))];

  const found = { omitted: [] as Path[], held: [] as string[][] };
  for (const { path, wanted } of fields) {
    const steps = path.map((field) => `f:${field}`);
    const isIgnored = patterns.some((pattern) => covers(pattern, path));
    const isTaken = hasPath(holding, steps) || (claims && wanted !== undefined);
    const isHeld = isIgnored ? isTaken || hasPath(root.owned ?? {}, steps) : isTaken && wanted === "";
    if (isHeld) found.held.push(steps);
    if (isHeld || isIgnored) found.omitted.push(path);
  }
  return found;
}
