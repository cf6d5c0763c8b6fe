// Walks a manifest, the stored object and its `managedFields` side by side.
import { type FieldSet, isRecord, own } from "../../../kube/object.ts";
import { identifies } from "../../client/drift.ts";

/** Field names, and positions in the manifest's lists. `*` stands for each of them. */
export type Path = readonly string[];

/** One place in an object. */
export interface Spot {
  path: Path;
  wanted: unknown;
  live: unknown;
  /** What the set's manager owns here. It is empty if that is the whole value, or a value around this one. */
  owned: FieldSet | undefined;
  /** The way here, for finding the same place in another manager's fields. */
  trail: readonly Turn[];
}

type Turn = { field: string } | { item: unknown };

export function rootOf(wanted: object, live: object | undefined, owned: FieldSet): Spot {
  return { path: [], wanted, live, owned: isEmpty(owned) ? undefined : owned, trail: [] };
}

export function isEmpty(value: unknown): boolean {
  return value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

export function below(spot: Spot, key: string): Spot {
  const { path, wanted, live, owned, trail } = spot;
  const at = (turn: Turn, wantedPart: unknown, livePart: unknown): Spot => ({
    path: [...path, key],
    wanted: wantedPart,
    live: livePart,
    owned: fieldsAfter(owned, turn),
    trail: [...trail, turn],
  });
  if (!Array.isArray(wanted)) return at({ field: key }, fieldOf(wanted, key), fieldOf(live, key));
  const item = storedItem(spot, wanted[Number(key)], Number(key));
  return at({ item: item ?? wanted[Number(key)] }, wanted[Number(key)], item);
}

/** The places that a path names in the manifest. The last of its steps need not be there. */
export function spotsAt(spot: Spot, [step, ...rest]: Path): Spot[] {
  if (step === undefined) return [spot];
  if (typeof spot.wanted !== "object" || spot.wanted === null) return [];
  return (step === "*" ? Object.keys(spot.wanted) : [step]).flatMap((key) => spotsAt(below(spot, key), rest));
}

/** Whether the manager that has these fields owns this place, or a part of it. */
export function isOwnedBy(fields: FieldSet | undefined, { trail }: Spot): boolean {
  return !isEmpty(fields) && trail.reduce(fieldsAfter, fields) !== undefined;
}

/** The step of `managedFields` that stands for a list's item. */
export function stepTo(item: unknown, fields: FieldSet | undefined): string | undefined {
  return itemsOf(fields).find(({ identity }) => identifies(identity, item))?.step;
}

/** Each item of a list looks through all its steps, so they are parsed once. */
const parsed = new WeakMap<FieldSet, { step: string; identity: unknown }[]>();

function itemsOf(fields: FieldSet = {}): { step: string; identity: unknown }[] {
  const items =
    parsed.get(fields) ??
    Object.keys(fields).flatMap((step) => (/^[kv]:/.test(step) ? { step, identity: JSON.parse(step.slice(2)) } : []));
  parsed.set(fields, items);
  return items;
}

function fieldsAfter(fields: FieldSet | undefined, turn: Turn): FieldSet | undefined {
  if (!fields || isEmpty(fields)) return fields;
  const step = "field" in turn ? `f:${turn.field}` : stepTo(turn.item, fields);
  return step === undefined ? undefined : own(fields, step);
}

function fieldOf(value: unknown, field: string): unknown {
  return isRecord(value) ? own(value, field) : undefined;
}

/** Others add items too, so a position is the last resort. */
function storedItem({ live, owned }: Spot, item: unknown, position: number): unknown {
  if (!Array.isArray(live)) return undefined;
  const key = itemsOf(owned).find(({ identity }) => identifies(identity, item));
  if (key) return [live[position], ...live].find((one) => identifies(key.identity, one));
  // An item that the set does not own is known by its name, unless the list has other keys.
  const isKeyedOtherwise = itemsOf(owned).some(({ identity }) => fieldOf(identity, "name") === undefined);
  const name = isKeyedOtherwise ? undefined : fieldOf(item, "name");
  if (name !== undefined) return [live[position], ...live].find((one) => fieldOf(one, "name") === name);
  return owned && !isEmpty(owned) ? undefined : live[position];
}

/** Whether a path is one that `pattern` names, or leads through one. */
export function covers(pattern: Path, path: Path): boolean {
  return pattern.length <= path.length && pattern.every((step, at) => step === "*" || step === path[at]);
}

/** A copy with another value at a path, or with none there. */
export function withValue<T>(whole: T, [step = "", ...rest]: Path, value: unknown): T {
  const replace = (part: unknown): unknown => (rest.length > 0 ? withValue(part, rest, value) : value);
  if (Array.isArray(whole)) return whole.with(Number(step), replace(whole[Number(step)])) as T;
  if (!isRecord(whole)) return whole;
  const { [step]: _, ...others } = whole;
  const part = replace(own(whole, step));
  return (part === undefined ? others : { ...whole, [step]: part }) as T;
}
