/** `placement sync`. It checks everything, here and with the Worker, before it changes anything. */
import pMap from "p-map";
import { type AdminClient, v1 } from "../../cli/admin/client.ts";
import { print, TROUBLE } from "../../cli/output.ts";
import { messageOf } from "../../kube/errors.ts";
import type { PlacementStatus, PlacementSummary } from "../model/status.ts";
import type { AppliedPlacement } from "../routes/views.ts";
import { type Applied, announce, applyDocument } from "./apply.ts";
import { inDependencyOrder, orderToApply } from "./dependencies.ts";
import { followAll } from "./follow.ts";
import { commitNote, folderName } from "./git.ts";
import { listPlacements } from "./list.ts";
import { type FolderPlacement, readFolder } from "./read-folder.ts";

export interface SyncFlags {
  prune?: boolean;
  dryRun?: boolean;
  name?: string;
  takeOver?: boolean;
  note?: string;
  wait?: boolean;
  timeout?: number;
  json?: boolean;
}

export interface Synced {
  /** The name under which the Worker knows the folder. */
  folder: string;
  placements: Applied[];
  /** The placements that came from this folder, and that it lacks now. */
  missing: string[];
  /** Those of them whose deletion has been ordered. */
  deleted: string[];
}

const CHECKS_AT_ONCE = 3;

const placement = v1.placements[":name"];

export async function sync(client: AdminClient, dir: string, flags: SyncFlags): Promise<Synced> {
  const say = (lines: string[]): void => print(flags.json ? [] : lines);
  const read = await readFolder(dir);
  const [folder, note, stored] = await Promise.all([
    flags.name ?? folderName(dir),
    flags.note ?? commitNote([dir]),
    listPlacements(client),
  ]);
  const wanted = new Set(read.map(({ document }) => document.metadata.name));
  const others = stored.filter(({ name, phase }) => !wanted.has(name) && phase !== "deleting");
  const missing = others.filter((one) => one.folder === folder);
  const leaving = flags.prune
    ? inDependencyOrder(missing, ({ name, dependsOn = [] }) => [name, dependsOn]).reverse()
    : [];
  const ordered = await orderToApply(client, read, namesOf(leaving));
  const known = new Map(stored.map((one) => [one.name, one]));

  const check = (one: FolderPlacement): Promise<AppliedPlacement | string> =>
    rehearse(client, one, known.get(one.document.metadata.name), folder, flags).catch(
      (error: unknown) => `${one.locate([])}: ${messageOf(error)}`,
    );
  const checks = await pMap(ordered, check, { concurrency: CHECKS_AT_ONCE });
  const mistakes = [...neededElsewhere(leaving, others), ...checks.filter((one) => typeof one === "string")];
  if (mistakes.length > 0) throw new Error([...new Set(mistakes), "Nothing has been changed."].join("\n"));

  const placements: Applied[] = [];
  for (const [index, { document }] of ordered.entries()) {
    const { changed, status, undone } = checks[index] as AppliedPlacement;
    const before = known.get(status.name);
    if (changed || before?.folder !== folder) {
      // If somebody else has applied it since the checks, theirs may be the newer.
      placements.push(
        await applyDocument(client, document, { ...flags, note, folder, revision: before?.revision ?? 0 }),
      );
    } else {
      placements.push({ changed, status, undone });
      announce({ changed, status, undone }, flags);
    }
  }
  // Deleting comes last, so that an object which moves to another placement is handed over.
  const deletions: PlacementStatus[] = [];
  for (const { name, revision } of flags.dryRun ? [] : leaving) {
    deletions.push(await client.call(placement.$delete, { param: { name }, query: { revision: String(revision) } }));
  }
  say(namesOf(missing).map((name) => `${name} is missing from ${dir}, ${fateOfMissing(flags)}.`));

  if (flags.wait) {
    const statuses = await followAll(client, [...deletions, ...placements.map(({ status }) => status)], flags);
    for (const one of placements) one.status = statuses.get(one.status.name) ?? one.status;
    if (missing.length > leaving.length) process.exitCode = TROUBLE;
  }
  return { folder, placements, missing: namesOf(missing), deleted: namesOf(deletions) };
}

function namesOf(placements: readonly PlacementSummary[]): string[] {
  return placements.map(({ name }) => name);
}

function fateOfMissing({ prune, dryRun }: SyncFlags): string {
  if (!prune) return "and is left as it is. To delete it and its objects, sync with --prune";
  return dryRun ? "and would be deleted" : "and is being deleted";
}

function neededElsewhere(leaving: readonly PlacementSummary[], others: readonly PlacementSummary[]): string[] {
  return leaving.flatMap(({ name }) => {
    const dependent = others.find((one) => one.dependsOn?.includes(name) && !leaving.includes(one));
    return dependent ? `--prune would delete ${name}, on which ${dependent.name} depends` : [];
  });
}

/** Throws if the Worker would not take a placement from this folder. */
async function rehearse(
  client: AdminClient,
  { document }: FolderPlacement,
  stored: PlacementSummary | undefined,
  folder: string,
  { takeOver }: SyncFlags,
): Promise<AppliedPlacement> {
  const { name } = document.metadata;
  if (stored?.phase === "deleting") throw new Error(`${name} is still being deleted`);
  // Two folders would undo each other's work at every commit.
  if (stored?.folder !== undefined && stored.folder !== folder && !takeOver) {
    const fix = "If this is that folder, give its name with --name. If the placement has moved here, add --take-over";
    throw new Error(`${name} was synced from ${stored.folder}, and this is ${folder}. ${fix}`);
  }
  return client.call(placement.$put, { param: { name }, query: { dryRun: "true", folder }, json: document });
}
