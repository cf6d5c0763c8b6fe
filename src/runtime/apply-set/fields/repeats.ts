// kubectl and Helm 3 accept a Pod's list in which two items have the same key. Server-side apply refuses it.

import type { Resource } from "../../../kube/kind.ts";
import { deepEqual, isRecord } from "../../../kube/object.ts";
import { affectedPart } from "../../client/drift.ts";
import { podSpecPath } from "../../client/leftovers.ts";
import { below, type Path, type Spot, spotsAt } from "./spots.ts";

type Item = Record<string, unknown>;

/** Lists of a pod spec, each with the field that is its key. */
const LISTS: readonly [Path, string][] = [
  [["imagePullSecrets"], "name"],
  [["hostAliases"], "ip"],
  ...["containers", "initContainers"].flatMap((containers): [Path, string][] => [
    [[containers, "*", "env"], "name"],
    [[containers, "*", "ports"], "containerPort"],
  ]),
];

export interface Unrepeated {
  path: Path;
  items: unknown[];
  /** Steps of `managedFields` to the repeats that the object has already. They are left out of `items`, and must stay. */
  stored: string[][];
}

/** The lists that have repeats, each in a form that can be applied, and that gives the Pod the same meaning. */
export function withoutRepeats(kind: Resource, root: Spot): Unrepeated[] {
  const isPod = kind.group === "" && kind.kind === "Pod";
  const isJob = kind.group === "batch" && kind.kind === "Job";
  const podSpec = isPod ? ["spec"] : isJob ? ["spec", "template", "spec"] : podSpecPath(kind);
  if (!podSpec) return [];
  return LISTS.flatMap(([path, key]) =>
    spotsAt(root, [...podSpec, ...path]).flatMap((list): Unrepeated[] => {
      const { wanted, live } = list;
      if (!Array.isArray(wanted) || !wanted.every(isRecord)) return [];
      const repeated = [...Map.groupBy(wanted, (item) => item[key])].filter(([, items]) => items.length > 1);
      if (repeated.length === 0) return [];
      if (key === "containerPort") return [{ path: list.path, items: distinctPorts(wanted), stored: [] }];

      // Merging what Helm or kubectl has stored would restart the Pods.
      const kept = repeated.flatMap(([id, items]) => {
        const stored = Array.isArray(live) ? live.filter((item) => item?.[key] === id) : [];
        return stored.length === items.length && items.every((item, at) => isStoredAs(item, stored[at])) ? [id] : [];
      });
      const items = merged(
        wanted.filter((item) => !kept.includes(item[key])),
        key,
      );
      const stored = kept.map((id) => [...stepsTo(root, list.path), `k:${JSON.stringify({ [key]: id })}`]);
      return [{ path: list.path, items, stored }];
    }),
  );
}

function isStoredAs({ value, ...item }: Item, stored: Item): boolean {
  return (value || undefined) === stored.value && deepEqual(item, affectedPart(item, stored));
}

/** The only lists on the way are those of containers. */
function stepsTo(root: Spot, path: Path): string[] {
  let spot = root;
  return path.map((step) => {
    const inList = Array.isArray(spot.wanted);
    spot = below(spot, step);
    return inList ? `k:${JSON.stringify({ name: (spot.wanted as Item).name })}` : `f:${step}`;
  });
}

/**
 * A Service may use either name of a port, so both must be stored. The key of a port includes its protocol as it is
 * spelt, and the API server turns each of these spellings into TCP only after it has compared the keys.
 */
function distinctPorts(ports: readonly Item[]): Item[] {
  const spellings = new Map<unknown, unknown[]>();
  return ports.map((port) => {
    if ((port.protocol || "TCP") !== "TCP") return port;
    const left = spellings.get(port.containerPort) ?? ["TCP", "", null];
    spellings.set(port.containerPort, left.slice(1));
    return left.length > 0 ? { ...port, protocol: left[0] } : port;
  });
}

/** The last item with each key wins, as it does in the container, and takes over what the earlier ones contributed. */
function merged(given: readonly Item[], key: string): Item[] {
  const last = new Map(given.map((item, position) => [item[key], position]));
  const hidden = new Map<unknown, Item>();
  const needed = new Set<Item>();
  const items = given.map((original, position) => {
    const item = { ...original };
    const earlier = hidden.get(item[key]);
    if (earlier && key === "ip") item.hostnames = [earlier.hostnames ?? [], item.hostnames ?? []].flat();
    if (typeof item.value === "string") {
      item.value = item.value.replace(/\$\$|\$\(([^)]*)\)/g, (reference, name?: string) => {
        const source = name === undefined ? undefined : hidden.get(name);
        // Its value is known only in the Pod. It stays, and the API server names the repeat.
        if (source?.valueFrom) needed.add(source);
        return source && !source.valueFrom ? String(source.value ?? "") : reference;
      });
    }
    if (last.get(item[key]) === position) hidden.delete(item[key]);
    else hidden.set(item[key], item);
    return item;
  });
  return items.filter((item, position) => last.get(item[key]) === position || needed.has(item));
}
