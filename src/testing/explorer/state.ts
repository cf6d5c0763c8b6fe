import { parseJson, stringifyJson } from "../../kube/json.ts";
import { formatKey, type KubeObject } from "../../kube/object.ts";
import type { Scenario } from "./scenario.ts";

/** What a trial has left, with nothing in it that differs between two correct runs. Generated names can be shared. */
export type State = Map<string, unknown[]>;

const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
/** An apply set's id is a hash of its name and namespace. */
const SET_ID = /applyset-[\w-]{43}-v1/g;
const TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g;
/** What the API server appends to a `generateName`. */
const SUFFIX = "[bcdfghjklmnpqrstvwxz2456789]{5}(?![a-z0-9])";
const GENERATED = "<generated>";
const IGNORED = new Set(["resourceVersion", "managedFields"]);
const ALLOCATED = new Set(["clusterIP", "clusterIPs", "nodePort"]);
/** Lists whose order means nothing. */
const SETS = new Set(["conditions", "finalizers", "ownerReferences"]);

/** `prefixes` gathers each `generateName`, since a name can be mentioned after its object has gone. */
export function stateOf(
  objects: readonly KubeObject[],
  observed: unknown,
  { namespace, prefixes, normalize }: { namespace: string; prefixes: Set<string> } & Pick<Scenario, "normalize">,
): State {
  for (const { metadata } of objects) if (metadata.generateName) prefixes.add(metadata.generateName);
  // The server cuts a long prefix short, and gives each Pod a volume with a name of this form.
  const starts = [...prefixes, "kube-api-access-"].map((prefix) => prefix.slice(0, 58).replaceAll(".", "\\."));
  const generated = new RegExp(`(?<=${starts.join("|")})${SUFFIX}`, "g");
  const masked = (text: string): string =>
    text
      .replace(generated, GENERATED)
      .replaceAll(namespace, "<namespace>")
      .replace(UID, "<uid>")
      .replace(SET_ID, "<set>")
      .replace(TIME, "<time>");

  function canonical(value: unknown, field: string, generation?: number): unknown {
    if (ALLOCATED.has(field) && value !== "None") return "<allocated>";
    // The number depends on how many edits were seen. Whether it has caught up does not.
    if (field === "observedGeneration" && generation) return value === generation ? "<current>" : "<earlier>";
    if (typeof value === "string") return masked(value);
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) {
      const items = value.map((item) => canonical(item, "", generation));
      return SETS.has(field) || stringifyJson(items).includes(GENERATED) ? items.sort(byText) : items;
    }
    const entries = Object.entries(value).flatMap(([name, item]) =>
      IGNORED.has(name) || (field === "metadata" && name === "generation")
        ? []
        : [[masked(name), canonical(item, name, generation)] as const],
    );
    // Two keys that are now the same must both stay.
    return Object.fromEntries(
      entries.sort(byText).map(([name, item], i) => [name === entries[i - 1]?.[0] ? `${name} ${i}` : name, item]),
    );
  }

  const state: State = new Map();
  for (const object of objects) {
    const { generation } = object.metadata;
    if (normalize?.(object) === false) continue;
    const name = masked(`${object.kind} ${formatKey(object.metadata)}`).replace("<namespace>/", "");
    state.set(name, [...(state.get(name) ?? []), canonical(object, "", generation)].sort(byText));
  }
  if (observed !== undefined) state.set("observed", [canonical(parseJson(stringifyJson(observed)), "")]);
  return state;
}

function byText(a: unknown, b: unknown): number {
  const [x, y] = [stringifyJson(a), stringifyJson(b)];
  return x < y ? -1 : x > y ? 1 : 0;
}
