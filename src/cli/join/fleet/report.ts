// What `cluster join -f` says of each cluster, and of the whole.
import { DEPLOY_COMMAND } from "../../../protocol/versions.ts";
import { count, someOf } from "../../output.ts";
import type { Step } from "../install.ts";
import type { Outcome } from "../join.ts";
import { nameOf } from "../target.ts";

/** What became of a cluster that was started, or that failed its check. */
export interface Result extends Outcome {
  id: string;
  steps: Step[];
}

export interface Run {
  selected: readonly string[];
  results: readonly Result[];
  dryRun: boolean;
  /** That of `--clusters`. */
  selector?: string | undefined;
  /** Those that were under way when the command was stopped. */
  interrupted?: readonly string[];
  /** Present if the new relays cannot connect before a deploy. */
  beforeDeploy?: {
    /** The file's clusters that `--clusters` left out. */
    unselected: readonly string[];
    /** Enrolled clusters whose relays the file does not install. */
    others: readonly string[];
  };
}

/** More objects of a kind than this are only counted. */
const NAMED = 3;

function changesOf({ steps }: Result): Step[] {
  return steps.filter(({ verb }) => verb !== "unchanged");
}

export function resultLines(result: Result, dryRun: boolean): string[] {
  const { id, relay, failure } = result;
  const changes = changesOf(result);
  const groups = Map.groupBy(changes, ({ verb, what }) => `${verb} ${typeof what === "string" ? what : what.kind}`);
  const lines = [...groups.values()].flatMap((same) =>
    (same.length > NAMED ? same.slice(0, 1) : same).map(({ verb, what }) => {
      const done = dryRun ? `would ${verb === "enrolled" ? "enrol" : verb.slice(0, -1)}` : verb;
      if (typeof what === "string") return `${done} ${what}`;
      return `${done} ${same.length > NAMED ? count(same.length, what.kind) : nameOf(what)}`;
    }),
  );
  const state = { installed: "installed", "awaits-deploy": "waits for the deploy", connected: "connected" }[relay];
  const extent = changes.length > 0 ? count(changes.length, "change") : "up to date";
  const headline = dryRun ? extent : `${state}, ${extent}`;
  const failed = dryRun ? "would fail" : "failed";
  return [`${id}: ${failure.length > 0 ? failed : headline}`, ...[...lines, ...failure].map((line) => `  ${line}`)];
}

export function summaryLines(run: Run): string[] {
  const { selected, results, dryRun, selector, interrupted = [] } = run;
  const started = new Set([...results.map(({ id }) => id), ...interrupted]);
  const failed = results.filter(({ failure }) => failure.length > 0);
  const done = results.filter(({ failure }) => failure.length === 0);
  const idsOf = (some: readonly Result[]): string[] => some.map(({ id }) => id);
  const list = (heading: string, ids: readonly string[]): string[] =>
    ids.length > 0 ? [`${heading} (${ids.length}): ${ids.join(", ")}`] : [];
  const notes = results.flatMap(({ id, notes }) => notes.map((note) => ({ id, note })));
  const isUntouched = interrupted.length === 0 && results.every(({ steps }) => steps.length === 0);
  // The advice must not turn a run on canaries into one on the whole fleet.
  const narrower = [selector ?? [], `id notin (${idsOf(failed).join()})`].flat().join();
  return [
    ...[...Map.groupBy(notes, ({ note }) => note)].map(
      ([note, same]) => `${someOf(same.map(({ id }) => id))}: ${note}`,
    ),
    ...list(dryRun ? "Would change" : "Done", idsOf(done.filter((one) => changesOf(one).length > 0))),
    ...list("Up to date", idsOf(done.filter((one) => changesOf(one).length === 0))),
    ...list(dryRun ? "Would fail" : "Failed", idsOf(failed)),
    ...failed.flatMap(({ id, failure }) => failure.map((line, i) => (i === 0 ? `  ${id}: ${line}` : `    ${line}`))),
    ...list("Interrupted, and perhaps half done", interrupted),
    ...list(
      "Not started",
      selected.filter((id) => !started.has(id)),
    ),
    ...(isUntouched || dryRun ? ["Nothing was changed."] : []),
    ...(failed.length > 0 ? [`Mend that and run this again, or leave them out with --clusters '${narrower}'.`] : []),
    ...(interrupted.length > 0 ? ["Run this again to finish."] : []),
    ...deployAdvice(run),
  ];
}

/** A deploy turns every old relay away, so it is advised only when this run has seen all the new ones wait. */
function deployAdvice({ selected, results, dryRun, beforeDeploy }: Run): string[] {
  if (!beforeDeploy) return [];
  if (dryRun) return ["The Worker is older than these relays, so they would wait for a deploy."];
  const { unselected, others } = beforeDeploy;
  const ready = results.filter(({ relay, failure }) => relay !== "installed" && failure.length === 0);
  if (ready.length < selected.length || unselected.length > 0) {
    return [
      "The Worker is older than the new relays. Do not deploy until a run without --clusters or --no-wait says so.",
    ];
  }
  if (others.length === 0) return [`The new relay runs in every cluster, so it is time to deploy: ${DEPLOY_COMMAND}`];
  return [
    `The new relays wait for the Worker, but the file does not install those of ${others.join(", ")}.`,
    `Upgrade those too, and only then run: ${DEPLOY_COMMAND}`,
  ];
}
