import { reconcilerName } from "../../../durable-objects/reconciler/name.ts";
import type { PlacementState } from "../../placements/model/state.ts";
import type { Page, Part, Remark } from "../protocol/parts.ts";
import { parseRows, readRows } from "./rows.ts";

/** A placement exists once it has this row, which therefore waits under another name until all the others are there. */
const MAIN = "placement";
const WAITING = "placement-being-restored";

export function readPlacement(kv: SyncKvStorage, state: PlacementState | undefined, after?: string): Page {
  const page = readRows(kv, after, (key) => !state || key === WAITING);
  if (!state) return page;
  const { owner, revisions, rollout } = state;
  return {
    ...page,
    // Members may report between two pages. The revisions that they name, and those revisions' content, must stay.
    stamp: JSON.stringify([revisions.map(({ createdAt }) => createdAt), rollout.current, rollout.deleting]),
    keys: owner.by === "controller" ? [reconcilerName(owner.cluster, owner.key)] : [],
  };
}

/** Call this only while there is no placement. Gives whether there is one now. */
export function writePlacement(kv: SyncKvStorage, { rows, first, last }: Part): boolean {
  for (const key of first ? Array.from(kv.list(), ([key]) => key) : []) kv.delete(key);
  for (const [key, value] of parseRows(rows)) kv.put(key === MAIN ? WAITING : key, value);
  const main = last ? kv.get(WAITING) : undefined;
  if (main === undefined) return false;
  kv.put(MAIN, main);
  kv.delete(WAITING);
  return true;
}

/** What a restored placement needs a person for. */
export function remarksOn(name: string, { rollout }: PlacementState): Remark[] {
  if (rollout.scope?.length === 0) return [{ about: "deletion", name }];
  const remarks: Remark[] = rollout.paused ? [{ about: "paused", name }] : [];
  return rollout.members.all().every(({ selected }) => selected) ? remarks : [...remarks, { about: "removal", name }];
}
