import { stringifyJson } from "../../kube/json.ts";
import { deepEqual, isRecord, own } from "../../kube/object.ts";
import { describeRef, refTo } from "../../runtime/apply-set/manifest.ts";
import { diffFor, type ObjectChange } from "./diff.ts";
import { inputsOf } from "./inputs.ts";
import { type Keeping, keepingFor } from "./keeping.ts";
import type { Member } from "./members.ts";
import { type Content, RenderError } from "./render.ts";

/** What applying a placement would do, once its rollout has reached every cluster. */
export interface PlacementPreview {
  entering: string[];
  leaving: string[];
  /** With `confirm`, the clusters that are leaving keep their objects for now, so they are in no group. */
  removal: "confirm" | "automatic";
  /** Clusters with the same changes are listed together, and those with none are left out. */
  groups: { clusters: string[]; changes: ObjectChange[]; error?: string | undefined }[];
  /** Clusters that are left out because too many differ from each other. */
  moreClusters: number;
}

const MAX_GROUPS = 50;
/** No further group is begun once those before it have this many characters. */
const ENOUGH = 1_000_000;

/** Compares with what each cluster was last given, not with the objects that it has now. */
export function preview(
  before: readonly Member[],
  {
    members: after,
    removal,
    keeping,
  }: { members: readonly Member[]; removal: PlacementPreview["removal"]; keeping: Keeping },
  content: Content,
  contentOf: (revision: number) => Content,
): PlacementPreview {
  const index = (members: readonly Member[]) =>
    new Map(members.filter(({ selected }) => selected).map((one) => [one.id, one]));
  const [last, next] = [index(before), index(after)];
  const held = new Map(before.map(({ id, taken }) => [id, taken]));
  const groups = new Map<string, PlacementPreview["groups"][number]>();
  // Clusters that have the same revision, and are given the same patches and variables, have the same changes.
  const worked = new Map<string, string>();
  const changing = removal === "automatic" ? new Map([...last, ...next]) : next;
  const revisions = new Set(before.flatMap(({ taken }) => taken ?? []));
  const earlier = new Map([...revisions].map((revision) => [revision, sharing(contentOf(revision), content)]));
  let moreClusters = 0;
  let size = 0;

  for (const [id, cluster] of [...changing].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const revision = held.get(id);
    const from = revision === undefined ? undefined : earlier.get(revision);
    const to = next.has(id) ? content : undefined;
    const policy = keepingFor(keeping, cluster);
    const likeness = JSON.stringify([revision, policy, [from, to].map((one) => one && inputsOf(one, cluster))]);
    let outcome = worked.get(likeness);
    if (outcome === undefined) {
      if (groups.size >= MAX_GROUPS || size >= ENOUGH) {
        moreClusters++;
        continue;
      }
      const result = changesOrError(() => diffFor(cluster, from, to, policy));
      outcome = stringifyJson(result);
      worked.set(likeness, outcome);
      if ((result.error || result.changes.length > 0) && !groups.has(outcome)) {
        groups.set(outcome, { clusters: [], ...result });
        size += outcome.length;
      }
    }
    groups.get(outcome)?.clusters.push(id);
  }
  return {
    entering: [...next.keys()].filter((id) => !last.has(id)),
    leaving: [...last.keys()].filter((id) => !next.has(id)),
    removal,
    groups: [...groups.values()],
    moreClusters,
  };
}

/** Has `from` share its unchanged objects and fields with `to`, so that they are compared once and not for each cluster. */
function sharing(from: Content, to: Content): Content {
  const later = new Map(to.objects.map((object) => [describeRef(refTo(object)), object]));
  return { ...from, objects: from.objects.map((object) => shared(object, later.get(describeRef(refTo(object))))) };
}

function shared<T>(part: T, other: unknown): T {
  if (deepEqual(part, other)) return other as T;
  if (!isRecord(part) || !isRecord(other)) return part;
  return Object.fromEntries(Object.entries(part).map(([key, field]) => [key, shared(field, own(other, key))])) as T;
}

function changesOrError(compare: () => ObjectChange[]): { changes: ObjectChange[]; error?: string } {
  try {
    return { changes: compare() };
  } catch (error) {
    if (error instanceof RenderError) return { changes: [], error: error.message };
    throw error;
  }
}
