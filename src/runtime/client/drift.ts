// Decides, without asking the API server, whether an apply would change anything. The schema of the kind is not known
// here, so every doubt is answered with "it might", which costs one write.
import { deepEqual, type FieldSet, isRecord, type KubeObject, own } from "../../kube/object.ts";
import { parseQuantity } from "../../kube/quantity.ts";

/** Where a value stands in its object. */
interface Place {
  /** Whether the kind is built in, and not a custom resource. */
  builtIn: boolean;
  /** The names of the fields that lead to the value. A list adds no name. */
  path: readonly string[];
}

/**
 * Whether applying `wanted` surely changes nothing: its manager owns just those fields, and they have those values.
 * `wanted` is plain JSON, and `owned` is what the manager owns of `live`.
 */
export function isApplied(wanted: object, live: object, owned: FieldSet, builtIn: boolean): boolean {
  const { apiVersion, kind, metadata, ...rest } = wanted as Partial<KubeObject>;
  const { name, namespace, uid, resourceVersion, creationTimestamp, ...managed } = metadata ?? {};
  // The API server records no owner for metadata that holds only the object's identity.
  const withMetadata = { "f:metadata": {}, ...owned };
  return fieldsMatch({ ...rest, metadata: managed }, live, withMetadata, { builtIn, path: [] });
}

function matches(wanted: unknown, live: unknown, owned: FieldSet | undefined, place: Place): boolean {
  const steps = Object.keys(owned ?? {}).filter((step) => step !== ".");
  if (steps.length === 0 && asksForNothing(wanted, live, owned, place)) return true;
  if (!owned) return false;
  if (steps.length > 0) {
    return Array.isArray(wanted) ? itemsMatch(wanted, live, owned, place) : fieldsMatch(wanted, live, owned, place);
  }
  if (place.path.join() === "metadata") return fieldsMatch(wanted, live, owned, place);
  return deepEqual(wanted, live) || (holdsQuantity(place) && isSameQuantity(wanted, live));
}

function fieldsMatch(wanted: unknown, live: unknown, owned: FieldSet, place: Place): boolean {
  if (!isRecord(wanted) || !isRecord(live)) return false;
  const isStillWanted = (step: string): boolean =>
    step === "." || (step.startsWith("f:") && Object.hasOwn(wanted, step.slice(2)));
  return (
    Object.keys(owned).every(isStillWanted) &&
    Object.entries(wanted).every(([field, value]) =>
      matches(value, own(live, field), owned[`f:${field}`], { ...place, path: [...place.path, field] }),
    )
  );
}

/** For a list that is merged by key or as a set. Others may have added items, but ours must keep their order. */
function itemsMatch(wanted: unknown[], live: unknown, owned: FieldSet, place: Place): boolean {
  const steps = Object.keys(owned).filter((step) => step !== ".");
  if (!Array.isArray(live) || steps.length !== wanted.length || steps.some((step) => !/^[kv]:/.test(step)))
    return false;
  const items = steps.map((step) => ({ step, identity: JSON.parse(step.slice(2)) as unknown }));
  let previous = -1;
  return wanted.every((item) => {
    const found = items.find(({ identity }) => identifies(identity, item));
    const position = found ? live.findIndex((candidate) => identifies(found.identity, candidate)) : -1;
    if (!found || position <= previous) return false;
    previous = position;
    return matches(item, live[position], owned[found.step], place);
  });
}

/** A key may name a field that the item leaves to a default, such as a port's protocol. */
export function identifies(identity: unknown, item: unknown): boolean {
  if (!isRecord(identity) || !isRecord(item)) return deepEqual(identity, item);
  return Object.entries(identity).every(([key, value]) => item[key] === undefined || deepEqual(item[key], value));
}

/** Fields of built-in kinds that are Go maps, which are not stored when they are empty. */
const GO_MAPS = new Set(["nodeSelector", "limits", "requests"]);

/**
 * Whether `wanted` is an empty value that is known to mean the same as leaving the field out. Most do not: an empty
 * selector matches every Pod, and a missing one matches none. A custom resource keeps `{}`, `[]` and `null` apart.
 */
function asksForNothing(
  wanted: unknown,
  live: unknown,
  owned: FieldSet | undefined,
  { builtIn, path }: Place,
): boolean {
  if (typeof wanted !== "object" || Object.keys(wanted ?? {}).length > 0) return false;
  const field = path.at(-1) ?? "";
  const inMetadata = path.at(-2) === "metadata" && (builtIn || path.length === 2);
  // These are merged item by item, so the items that others own are no drift.
  if (inMetadata && ["labels", "annotations", "finalizers", "ownerReferences"].includes(field)) return true;
  if (builtIn && wanted !== null && ["data", "binaryData"].includes(path.join())) return true;
  // A few empty lists, such as a role's rules, are stored as null.
  if (!builtIn || (live !== undefined && (live !== null || wanted === null))) return false;
  if (wanted === null) return owned !== undefined;
  return Array.isArray(wanted) || GO_MAPS.has(field);
}

/** Fields of built-in kinds that map the names of resources to quantities. */
const RESOURCE_LISTS = new Set(["limits", "requests", "hard", "capacity", "overhead"]);

/** Only here does `1` mean what `1000m` does. In a ConfigMap or a custom resource they are different texts. */
function holdsQuantity({ builtIn, path }: Place): boolean {
  const [parent = "", field] = path.slice(-2);
  return builtIn && (RESOURCE_LISTS.has(parent) || (parent === "emptyDir" && field === "sizeLimit"));
}

/** The API server shortens a quantity but keeps its notation: `1024Mi` is stored as `1Gi`, and `1073741824` is not. */
function isSameQuantity(wanted: unknown, live: unknown): boolean {
  const notation = (quantity: unknown) => [/i$/, /[eE][+-]?\d/].findIndex((mark) => mark.test(String(quantity)));
  const amount = parseQuantity(wanted);
  return amount !== undefined && amount === parseQuantity(live) && notation(wanted) === notation(live);
}

/** The part of `live` that an apply of `wanted` can change, with lists taken whole. Equal parts give equal results. */
export function affectedPart(wanted: unknown, live: unknown): unknown {
  if (!isRecord(wanted) || !isRecord(live) || Object.keys(wanted).length === 0) return live;
  return Object.fromEntries(Object.entries(wanted).map(([key, value]) => [key, affectedPart(value, own(live, key))]));
}
