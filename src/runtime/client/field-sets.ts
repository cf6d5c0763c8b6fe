// The API server records which manager owns which field in `metadata.managedFields`. Each entry holds a tree of steps:
// `f:name` is a field, `k:{...}` a list item found by its key, `v:...` an item of a set, and `.` the parent itself.
import { type FieldSet, type KubeObject, type ManagedFieldsEntry, own } from "../../kube/object.ts";

export function entriesOf(object: KubeObject, subresource: string | undefined): ManagedFieldsEntry[] {
  return (object.metadata.managedFields ?? []).filter((entry) => (entry.subresource || undefined) === subresource);
}

/** The fields that `manager` owns from its last apply. */
export function appliedFields(object: KubeObject, manager: string, subresource?: string): FieldSet {
  const entry = entriesOf(object, subresource).find((e) => e.manager === manager && e.operation === "Apply");
  return entry?.fieldsV1 ?? {};
}

export function mergeFieldSets(a: FieldSet, b: FieldSet): FieldSet {
  const steps = new Set([...Object.keys(a), ...Object.keys(b)]);
  return Object.fromEntries([...steps].map((step) => [step, mergeFieldSets(a[step] ?? {}, b[step] ?? {})]));
}

/** The set that holds one path of steps. */
export function fieldSetOf(path: readonly string[]): FieldSet {
  return path.reduceRight<FieldSet>((below, step) => ({ [step]: below }), {});
}

export function fieldsAt(set: FieldSet, path: readonly string[]): FieldSet | undefined {
  return path.reduce<FieldSet | undefined>((below, step) => own(below, step), set);
}

export function hasPath(set: FieldSet, path: readonly string[]): boolean {
  return fieldsAt(set, path) !== undefined;
}

/** A copy of `set` without a path and everything below it. */
export function withoutPath(set: FieldSet, [step = "", ...rest]: readonly string[]): FieldSet {
  const { [step]: below, ...others } = set;
  if (!below) return set;
  if (rest.length === 0) return others;
  if (!hasPath(below, rest)) return set;
  const kept = withoutPath(below, rest);
  // An empty set would mean that the step itself is owned.
  return Object.keys(kept).length > 0 ? { ...others, [step]: kept } : others;
}
