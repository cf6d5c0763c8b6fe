import { deepEqual, type FieldSet, isRecord, type KubeObject, type ManagedFieldsEntry, own } from "../kube/object.ts";
import { parseQuantity } from "../kube/quantity.ts";

export function entriesOf(object: KubeObject, subresource: string | undefined): ManagedFieldsEntry[] {
  return (object.metadata.managedFields ?? []).filter((entry) => (entry.subresource || undefined) === subresource);
}

/** The fields that `manager` holds from its last apply. */
export function appliedFields(object: KubeObject, manager: string, subresource?: string): FieldSet {
  const entry = entriesOf(object, subresource).find((e) => e.manager === manager && e.operation === "Apply");
  return entry?.fieldsV1 ?? {};
}

/**
 * Whether applying `wanted` surely changes nothing: its manager holds just those fields, with those values. A "no"
 * may be wrong, as when the server filled in a default inside an atomic value, and then costs one write.
 */
export function isApplied(wanted: object, live: object, owned: FieldSet): boolean {
  const { apiVersion, kind, metadata, ...rest } = wanted as Partial<KubeObject>;
  const { name, namespace, uid, resourceVersion, creationTimestamp, ...managed } = metadata ?? {};
  return fieldsMatch({ ...rest, metadata: managed }, live, owned, "");
}

function matches(wanted: unknown, live: unknown, owned: FieldSet, parent: string, field: string): boolean {
  const steps = Object.keys(owned).filter((step) => step !== ".");
  if (steps.length === 0) return sameValue(wanted, live, parent, field);
  if (!Array.isArray(wanted)) return fieldsMatch(wanted, live, owned, field);
  if (!Array.isArray(live) || steps.length !== wanted.length) return false;

  // A list merged by key (`k:`) or as a set (`v:`). Others may have added items, but ours must keep their order.
  const items = steps.map((step) => ({ step, identity: JSON.parse(step.slice(2)) as unknown }));
  let previous = -1;
  return wanted.every((item) => {
    const found = items.find(({ identity }) => identifies(identity, item));
    const position = found ? live.findIndex((candidate) => identifies(found.identity, candidate)) : -1;
    if (!found || position <= previous) return false;
    previous = position;
    return matches(item, live[position], owned[found.step] ?? {}, parent, field);
  });
}

function fieldsMatch(wanted: unknown, live: unknown, owned: FieldSet, field: string): boolean {
  if (!isRecord(wanted) || !isRecord(live)) return false;
  const removed = Object.keys(owned).some((step) => step !== "." && own(wanted, step.slice(2)) === undefined);
  return (
    !removed &&
    Object.entries(wanted).every(([key, value]) => {
      if (value === undefined) return true;
      const held = owned[`f:${key}`];
      if (held) return matches(value, own(live, key), held, field, key);
      return isEmpty(value) && (key === "metadata" || isEmpty(own(live, key)));
    })
  );
}

/** A key may name a field that the item leaves to a default, such as a port's protocol. */
function identifies(identity: unknown, item: unknown): boolean {
  if (!isRecord(identity) || !isRecord(item)) return deepEqual(identity, item);
  return Object.entries(identity).every(([key, value]) => item[key] === undefined || deepEqual(item[key], value));
}

function isEmpty(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && Object.values(value ?? {}).every((v) => v === undefined));
}

/** Only here does `1` mean what `1000m` does. In a ConfigMap they are different texts. */
const HOLDS_QUANTITIES = new Set(["limits", "requests", "hard", "capacity", "overhead"]);

function sameValue(wanted: unknown, live: unknown, parent: string, field: string): boolean {
  if (deepEqual(wanted, live) || (isEmpty(wanted) && isEmpty(live))) return true;
  if (!HOLDS_QUANTITIES.has(parent) && field !== "sizeLimit") return false;
  const amount = parseQuantity(wanted);
  return amount !== undefined && amount === parseQuantity(live);
}

/** The part of `live` that `owned` covers, with lists taken whole. */
export function ownedPart(live: unknown, owned: FieldSet): unknown {
  const steps = Object.entries(owned).filter(([step]) => step.startsWith("f:"));
  if (!isRecord(live) || steps.length === 0) return live;
  return steps.map(([step, below]) => [step, ownedPart(own(live, step.slice(2)), below)]);
}

export function mergeFieldSets(a: FieldSet, b: FieldSet): FieldSet {
  const steps = new Set([...Object.keys(a), ...Object.keys(b)]);
  return Object.fromEntries([...steps].map((step) => [step, mergeFieldSets(a[step] ?? {}, b[step] ?? {})]));
}
