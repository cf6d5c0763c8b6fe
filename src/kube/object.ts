/** What Kubernetes takes as the name of a namespace: up to 63 lower-case letters, digits and dashes. */
export const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: FieldSet;
}

/** A tree of the fields that one manager owns, in the API server's `FieldsV1` notation. */
export interface FieldSet {
  [step: string]: FieldSet;
}

/** The metadata of a stored object. Times are RFC 3339 strings. */
export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  generateName?: string;
  generation?: number;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  /** Cached objects keep only the entries that `client.apply` needs. Read with `live` for all of them. */
  managedFields?: ManagedFieldsEntry[];
}

/** What every stored object has, and all that a metadata-only read returns. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export interface ObjectKey {
  namespace?: string | undefined;
  name: string;
}

type Scalar = string | number | boolean | bigint | null | undefined;

/** A part of `T` to write: every field is optional, and `undefined` leaves it out. */
export type Draft<T> = unknown extends T
  ? T
  : T extends Scalar
    ? T
    : T extends readonly (infer Item)[]
      ? readonly Draft<Item>[]
      : { [Field in keyof T]?: Draft<T[Field]> };

/** A merge patch of `T`: like a draft, and `null` removes a field. */
export type MergePatch<T> = unknown extends T
  ? T
  : T extends Scalar
    ? T
    : T extends readonly (infer Item)[]
      ? readonly Draft<Item>[]
      : { [Field in keyof T]?: MergePatch<T[Field]> | null };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `namespace/name`, or the name alone where there is no namespace. */
export function formatKey({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(key: string): ObjectKey {
  const [name = "", namespace] = key.split("/").reverse();
  return { namespace, name };
}

/** A time as Kubernetes stores it: RFC 3339, UTC, whole seconds. */
export function timestamp(time: Date | number = Date.now()): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}

/** Equality of JSON values. The order of keys does not count, and an `undefined` field equals an absent one. */
export function deepEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((v, i) => deepEqual(v, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  return (
    Object.keys(a).every((key) => deepEqual(a[key], own(b, key))) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  );
}

/** A field of a record whose keys come from outside, where `constructor` or `__proto__` is a key like any other. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** The scalars at a dotted path, as text. A list on the way contributes each of its items. */
export function valuesAt(value: unknown, path: string): string[] {
  let found: unknown[] = [value];
  for (const step of path.split(".")) found = found.flatMap((item) => (isRecord(item) ? (own(item, step) ?? []) : []));
  return found.filter((item) => typeof item !== "object").map(String);
}

/** Orders two resourceVersions of one resource. Gives `undefined` for those that are not decimal. */
export function compareVersions(a: string, b: string): number | undefined {
  if (!/^\d+$/.test(a) || !/^\d+$/.test(b)) return a === b ? 0 : undefined;
  return a.length - b.length || (a < b ? -1 : a > b ? 1 : 0);
}
