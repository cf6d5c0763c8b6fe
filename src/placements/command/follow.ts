import { setTimeout as sleep } from "node:timers/promises";
import { type AdminClient, Refusal, v1 } from "../../cli/admin/client.ts";
import { print, printable, TROUBLE } from "../../cli/output.ts";
import { deepEqual } from "../../kube/object.ts";
import type { PlacementStatus } from "../model/status.ts";
import { advice, concerns, headline, isStuck, placedTable, waitLine, waveBars } from "./display.ts";

/**
 * Each look is a billed request, so the pace slows while nothing changes. That delays only the counts on display: the
 * Worker holds each request for this long, and answers at once when the phase or the revision changes.
 */
const PACE_MS = { quickest: 100, slowest: 5000 };
/** A rollout can take hours, and a deploy or a flaky network should not end the wait for it. */
const FAILURES_TOLERATED = 5;

/**
 * Shows a rollout or a deletion until it ends, and gives the last status: `undefined` if the placement is gone. It sets
 * the exit code if the rollout halts, is replaced or ends with something left for a person, or if `timeoutMs` passes.
 */
export async function follow(
  client: AdminClient,
  first: PlacementStatus,
  { timeoutMs = Number.POSITIVE_INFINITY, quiet }: { timeoutMs?: number | undefined; quiet?: boolean | undefined },
): Promise<PlacementStatus | undefined> {
  const { name, revision } = first;
  const show = quiet ? () => {} : createDisplay();
  const until = Date.now() + timeoutMs;
  const giveUp = (lines: string[]): void => {
    print(lines, process.stderr);
    process.exitCode = TROUBLE;
  };
  let status: PlacementStatus | undefined = first;
  let paceMs = PACE_MS.quickest;
  while (status) {
    const outlook = isStuck(status) ? [] : [...waitLine(status), ...advice(status)];
    show([headline(status), ...waveBars(status), `  ${status.message}`, ...outlook]);
    const failed = status.clusters.filter(({ state }) => ["failed", "refused", "ahead", "unremoved"].includes(state));
    const left = [
      ...(failed.some(({ untried }) => untried) ? ["A newly selected cluster has failed."] : []),
      ...concerns(status),
    ];
    // The way back is followed too, so that the command ends with the clusters on the revision that works.
    if (status.revision !== revision && status.setback?.revision !== revision)
      giveUp([`Revision ${revision} of ${name} has been replaced by ${status.revision}.`]);
    else if (status.setback && (status.phase !== "progressing" || Date.now() >= until))
      giveUp([...placedTable(status, failed), ...left]);
    else if (isStuck(status)) giveUp([...placedTable(status, failed), ...advice(status), ...concerns(status)]);
    else if (status.phase === "complete" && left.length > 0) giveUp([...placedTable(status, failed), ...left]);
    else if (status.phase === "complete") print(quiet ? [] : placedTable(status, failed));
    else if (Date.now() >= until) giveUp([`The wait for ${name} has timed out. It goes on without this command.`]);
    else {
      const next = await lookAfter(client, status, Math.min(paceMs, until - Date.now()));
      paceMs = deepEqual(next, status)
        ? Math.min(PACE_MS.slowest, paceMs * 1.3)
        : Math.max(PACE_MS.quickest, paceMs / 2);
      status = next;
      continue;
    }
    return status;
  }
  if (first.phase !== "deleting") giveUp([`${name} has been deleted.`]);
  return undefined;
}

/**
 * Follows each in turn, within one timeout. It does not wait for one whose dependency has not come to its end.
 * `restart` may give one a new try when its turn comes.
 */
export async function followAll(
  client: AdminClient,
  placements: readonly PlacementStatus[],
  { timeout = Number.POSITIVE_INFINITY, json }: { timeout?: number | undefined; json?: boolean | undefined },
  restart?: (status: PlacementStatus) => Promise<PlacementStatus | undefined>,
): Promise<Map<string, PlacementStatus | undefined>> {
  const until = Date.now() + timeout;
  const last = new Map<string, PlacementStatus | undefined>();
  const isUnfinished = (name: string): boolean => (last.get(name)?.phase ?? "complete") !== "complete";
  for (const status of placements) {
    const awaited =
      status.phase === "complete" || status.phase === "deleting" ? undefined : status.dependsOn?.find(isUnfinished);
    if (awaited !== undefined) print([`${status.name} goes on once ${awaited} does.`], process.stderr);
    const timeoutMs = until - Date.now();
    // What was known of it may be as old as the waits for the others.
    const first = (last.size > 0 && status.phase !== "complete" && (await look(client, status.name))) || status;
    const begun = (await restart?.(first)) ?? (first.revision === status.revision ? first : status);
    last.set(status.name, awaited === undefined ? await follow(client, begun, { timeoutMs, quiet: json }) : first);
  }
  return last;
}

export function look(client: AdminClient, name: string): Promise<PlacementStatus | undefined> {
  return patiently(() => client.call(v1.placements[":name"].$get, { param: { name } }));
}

function lookAfter(client: AdminClient, seen: PlacementStatus, ms: number): Promise<PlacementStatus | undefined> {
  const query = { revision: String(seen.revision), phase: seen.phase, waitMs: String(Math.max(0, Math.ceil(ms))) };
  return patiently(() => client.call(v1.placements[":name"].next.$get, { param: { name: seen.name }, query }));
}

async function patiently(ask: () => Promise<PlacementStatus>): Promise<PlacementStatus | undefined> {
  for (let failures = 0; ; failures++) {
    try {
      return await ask();
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) return undefined;
      if ((error instanceof Refusal && error.status < 500) || failures === FAILURES_TOLERATED) throw error;
      await sleep(1000 * 2 ** failures);
    }
  }
}

/** On a terminal each frame replaces the last. In a log, each new one is added. */
function createDisplay(): (lines: string[]) => void {
  const { stdout } = process;
  let last: string[] = [];
  return (lines) => {
    if (deepEqual(lines, last)) return;
    if (stdout.isTTY) {
      stdout.moveCursor(0, -last.reduce((rows, line) => rows + Math.ceil(printable(line).length / stdout.columns), 0));
      stdout.clearScreenDown();
    }
    print(lines);
    last = lines;
  };
}
