import { type AdminClient, v1 } from "../../cli/admin/client.ts";
import { count, print, TROUBLE } from "../../cli/output.ts";
import type { Commit } from "../model/state.ts";
import { isRefused, type Validation } from "../model/validation.ts";
import type { AppliedPlacement } from "../routes/views.ts";
import { previewLines, validationLines } from "./changes.ts";
import { concerns } from "./display.ts";
import { type Move, movesOf } from "./moves.ts";
import type { PlacementDocument } from "./read.ts";

export interface ApplyFlags {
  dryRun?: boolean | undefined;
  revision?: number | undefined;
  note?: string | undefined;
  /** These three are set by `sync`. */
  folder?: string | undefined;
  commit?: Commit | undefined;
  moves?: readonly Move[] | undefined;
  /** The caller follows the rollout, and says at its end what needs a person. */
  wait?: boolean | undefined;
  json?: boolean | undefined;
}

export interface Applied extends AppliedPlacement {
  /** After a dry run: one for each wave that selects a cluster. */
  validations?: (Validation & { wave: string })[];
}

const placement = v1.placements[":name"];

/** Applies one placement, or tries it out, and announces that. */
export async function applyDocument(client: AdminClient, json: PlacementDocument, flags: ApplyFlags): Promise<Applied> {
  const { dryRun, revision, note, folder, commit, moves = [] } = flags;
  const say = (lines: string[]): void => print(flags.json ? [] : lines);
  const param = { name: json.metadata.name };
  const origin = { folder, commit: commit?.id, committedAt: commit?.at.toString(), branch: commit?.branch };
  const query = { dryRun: dryRun ? ("true" as const) : undefined, revision: revision?.toString(), note, ...origin };
  const { inPreview, inFinding } = movesOf(param.name, moves);
  const applied: AppliedPlacement = await client.call(placement.$put, { param, query, json });
  if (applied.preview) applied.preview = inPreview(applied.preview);
  const { status } = applied;
  announce(applied, flags);
  if (!dryRun) return applied;

  // Each wave has a request of its own, and so its own deadline and its own share of the platform's limits.
  const validations: Applied["validations"] = [];
  for (const { number, name } of status.total > 0 ? status.waves : []) {
    if (!status.clusters.some(({ wave }) => wave === number)) continue;
    const answer = await client.call(placement.validate.$post, { param, query: { wave: String(number) }, json });
    const validation = { ...answer, findings: answer.findings.map(inFinding) };
    say([...(validations.length === 0 ? [""] : []), ...validationLines(name, validation)]);
    validations.push({ wave: name, ...validation });
    if (isRefused(validation)) process.exitCode = TROUBLE;
  }
  return { ...applied, validations };
}

/** Says what has come of applying a placement, and sets the exit code if there is trouble. */
export function announce(applied: AppliedPlacement, { dryRun, wait, json }: ApplyFlags): void {
  const { status, preview, undone } = applied;
  if (!json) print([...appliedLines(applied), ...(wait || (dryRun && !status.setback) ? [] : concerns(status))]);
  if (status.setback || undone !== undefined || preview?.groups.some(({ error }) => error)) process.exitCode = TROUBLE;
}

function appliedLines({ changed, status, preview, undone }: AppliedPlacement): string[] {
  const { name, revision, total, waves, clusters } = status;
  if (undone !== undefined) {
    return [
      `${name}: left at revision ${revision}, since its files are those of revision ${undone}, which was undone.`,
      `Revert or mend them, or roll them out once more: outrigger placement undo ${name} --to ${undone}`,
    ];
  }
  const empty = waves.filter(({ number, lost }) => !lost && !clusters.some(({ wave }) => wave === number));
  return [
    ...(preview
      ? previewLines(name, changed, preview)
      : [`${name}: ${changed ? "stored" : "unchanged"}, at revision ${revision}, for ${count(total, "cluster")}.`]),
    ...(total === 0
      ? ["Warning: it selects no cluster. `outrigger cluster list` shows their labels."]
      : empty.map((wave) => `Warning: wave ${wave.name} has no cluster, so it tests nothing.`)),
  ];
}
