import { isMap, isScalar, isSeq, type Pair, type YAMLMap } from "yaml";

/** Throws, with the line and column of the node. */
export type Fail = (node: unknown, problem: string) => never;

/** Whether an `apiVersion` is that of Outrigger's own documents, which no cluster gets. */
export function isOwnApi(apiVersion: unknown): boolean {
  return typeof apiVersion === "string" && apiVersion.startsWith("outrigger.dev/");
}

/** The key as JSON has it: `on` is "true". */
export function nameOf({ key }: Pair): string {
  return String(isScalar(key) ? key.value : key);
}

function isMerge({ key }: Pair): boolean {
  return isScalar(key) && key.value === "<<" && key.type === "PLAIN";
}

function mergedBy({ value }: Pair): unknown[] {
  return isSeq(value) ? value.items : [value];
}

/**
 * A map's pairs, with what it merges in the place of each `<<`. Of two with one key, the later counts. So, as in kubectl
 * and unlike in the YAML specification, a merge overrides the keys that stand before it.
 */
export function pairsOf({ items }: YAMLMap): Pair[] {
  if (!items.some(isMerge)) return items;
  return items.flatMap((pair) => (isMerge(pair) ? mergedBy(pair).filter(isMap).reverse().flatMap(pairsOf) : pair));
}

export function pairAt(node: unknown, key: string): Pair | undefined {
  return isMap(node) ? pairsOf(node).findLast((pair) => nameOf(pair) === key) : undefined;
}

function scalarAt(node: unknown, key: string): unknown {
  const value = pairAt(node, key)?.value;
  return isScalar(value) ? value.value : undefined;
}

/**
 * Refuses the keys that JSON cannot have, and repeated ones. Charts do repeat keys, and kubectl takes the last, so that
 * is allowed within a Kubernetes object, unless it shows that two objects have run together.
 */
export function checkKeys(node: unknown, fail: Fail, inObject = false): void {
  if (isSeq(node)) for (const item of node.items) checkKeys(item, fail, inObject);
  if (!isMap(node)) return;
  for (const pair of node.items) {
    if (!isScalar(pair.key) || pair.key.value === null || Number.isNaN(pair.key.value))
      fail(pair.key ?? node, "a key is not text; put it in quotes");
    if (isMerge(pair) && !mergedBy(pair).every(isMap)) fail(pair.key, "<< needs a map, or a list of maps, to merge");
  }
  const hasKind = pairAt(node, "kind") !== undefined;
  const isObject = hasKind && (pairAt(node, "metadata") ?? pairAt(node, "items")) !== undefined;
  const mayRepeat = isObject ? !isOwnApi(scalarAt(node, "apiVersion")) : inObject;
  const repeats = repeatsIn(node);
  const [first] = repeats.values();
  if (first && haveRunTogether(repeats))
    fail(first.later.key, "two objects run together; put --- (or - in a list) before the one that begins");
  if (first && !mayRepeat) fail(first.later.key, "keys must be unique, and one is given again");
  for (const { value } of node.items) checkKeys(value, fail, mayRepeat);
}

type Repeats = Map<string, { earlier: Pair; later: Pair }>;

function repeatsIn({ items }: YAMLMap): Repeats {
  const seen = new Map<string, Pair>();
  const repeats: Repeats = new Map();
  for (const later of items) {
    const name = nameOf(later);
    const earlier = seen.get(name);
    if (earlier && !repeats.has(name)) repeats.set(name, { earlier, later });
    if (!isMerge(later)) seen.set(name, later);
  }
  return repeats;
}

function haveRunTogether(repeats: Repeats): boolean {
  if (repeats.has("kind") && (repeats.has("metadata") || repeats.has("items"))) return true;
  // The items of a typed List have no kind.
  const { earlier, later } = repeats.get("metadata") ?? {};
  const [one, other] = [scalarAt(earlier?.value, "name"), scalarAt(later?.value, "name")];
  return one !== undefined && other !== undefined && one !== other;
}
