// An apply reverts a field that it names, and removes one that its manager owns and that it does not name. So a field
// is left alone by omitting it if others own it, and by repeating the stored value if the set does. The API server
// replaces some lists and maps whole, and a field inside one of those is always repeated.
import { deepEqual, type FieldSet, isRecord, own } from "../../../kube/object.ts";
import { below, isEmpty, type Path, type Spot, stepTo } from "./spots.ts";

export interface Left<T> {
  body: T;
  /** The body repeats a stored value, so it may be applied only to that version of the object. */
  repeatsStored: boolean;
}

/**
 * The body that changes nothing at `paths`. `claims`: this is the set's first apply of an object that existed, which
 * must make it an owner of what the manifest names.
 */
export function leaveAlone<T>(root: Spot, paths: readonly Path[], claims: boolean): Left<T> {
  if (paths.length === 0) return { body: root.wanted as T, repeatsStored: false };
  let repeatsStored = false;

  function keep({ wanted, live, owned }: Spot, inWhole: boolean): unknown {
    if (!inWhole && !owned) return undefined;
    repeatsStored = true;
    // An empty value is often not stored.
    if (live === undefined) return owned && isEmpty(wanted) ? wanted : undefined;
    return owned && !inWhole ? ownedPart(live, owned) : live;
  }

  function visit(spot: Spot, ahead: readonly Path[], inWhole: boolean): unknown {
    const { wanted, live, owned } = spot;
    if (ahead.some((path) => path.length === 0)) return keep(spot, inWhole || (claims && wanted !== undefined));
    const isList = Array.isArray(wanted);
    if (!isList && !isRecord(wanted) && !(wanted === undefined && outlivesManifest(spot))) return wanted;

    // Without the schema, only ownership of its parts shows that a value is merged and not replaced.
    const mayBeWhole = inWhole || (spot.path.length > 0 && (owned ? isEmpty(owned) : !isSurelyMerged(spot)));
    const keys = Object.keys(isList ? wanted : { ...(isRecord(live) && live), ...(wanted as object) });
    const parts = keys.flatMap((key): [string, unknown][] => {
      const rest = ahead.flatMap(([step, ...more]) => (step === key || step === "*" ? [more] : []));
      if (rest.length === 0) return Object.hasOwn(wanted ?? {}, key) ? [[key, Reflect.get(wanted as object, key)]] : [];
      const child = below(spot, key);
      // An item that the list lacks is being created.
      const part = isList && child.live === undefined ? child.wanted : visit(child, rest, mayBeWhole);
      return part === undefined ? [] : [[key, part]];
    });
    const result = isList ? parts.map(([, part]) => part) : Object.fromEntries(parts);
    if (parts.length === 0 && !isEmpty(wanted) && (live === undefined || !mayBeWhole)) return undefined;
    // Taking it back from whoever last wrote it would be a write that changes nothing.
    return mayBeWhole && !inWhole && !owned && !claims && deepEqual(result, live) ? undefined : result;
  }

  return { body: visit(root, paths, false) as T, repeatsStored };
}

function isSurelyMerged({ path }: Spot): boolean {
  return path.join() === "metadata" || (path.length === 2 && path[0] === "metadata");
}

/** Any other map that the manifest drops goes whole, since half a probe or half a volume would be invalid. */
function outlivesManifest({ path, live }: Spot): boolean {
  return isRecord(live) && (path.length === 1 || ["labels", "annotations"].includes(path.at(-1) ?? ""));
}

function ownedPart(live: unknown, owned: FieldSet): unknown {
  if (isEmpty(owned)) return live;
  const partAt = (step: string | undefined, value: unknown): unknown[] => {
    const fields = step === undefined ? undefined : own(owned, step);
    return fields ? [ownedPart(value, fields)] : [];
  };
  if (Array.isArray(live)) return live.flatMap((item) => partAt(stepTo(item, owned), item));
  if (!isRecord(live)) return live;
  return Object.fromEntries(
    Object.entries(live).flatMap(([field, value]) => partAt(`f:${field}`, value).map((part) => [field, part])),
  );
}
