import { Command, InvalidArgumentError, Option } from "commander";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../../cli/admin/client.ts";
import { print, show, TROUBLE } from "../../cli/output.ts";
import { repeated } from "../../flags/values.ts";
import { parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import type { PlacementStatus, UndoneStatus } from "../model/status.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
import { describeUnreadable } from "../routes/views.ts";
import { type Applied, applyDocument } from "./apply.ts";
import { diffLines } from "./changes.ts";
import { orderToApply } from "./dependencies.ts";
import { concerns, headline, historyLines, isStuck, listLines, statusLines, undoLine } from "./display.ts";
import { follow, followAll } from "./follow.ts";
import { checkWhole, commitNote } from "./git.ts";
import { listPlacements } from "./list.ts";
import { adopts, announceWants } from "./moves.ts";
import type { SyncFlags } from "./sync.ts";

interface WaitFlags extends CommonFlags {
  wait?: boolean;
  timeout?: number;
  revision?: number;
}

const placement = v1.placements[":name"];

const APPLY_HELP = `
Documents that are not Placements become objects of the one Placement that is given.
With --wait it exits with 2 if the rollout halts, loses a wave, is replaced or outlasts --timeout,
if a removal awaits confirmation, or if a newly selected cluster has failed.
With or without, it exits with 2 if rollout.onFailure has undone this very placement.
With --dry-run it exits with 2 if a cluster would refuse something, or does not answer.

Examples:
  outrigger placement apply -f web.yaml --wait
  helm template shop ./chart --include-crds | outrigger placement apply -f rollout.yaml -f -`;

const SYNC_HELP = `
Each subfolder holds one Placement and its objects. Nothing is changed if any file is wrong,
or if the checkout is sparse or does not build on the commit that was last synced.
The exit codes are those of apply. It also exits with 2 if a placement's files are those of a revision
that was undone, which it leaves undone, and with --wait if a placement is missing and not pruned.

Examples:
  outrigger placement sync fleet --dry-run
  outrigger placement sync fleet --wait --timeout 30m`;

export function placementCommand(): Command {
  const command = new Command("placement").description("roll objects out to many clusters");
  for (const one of [
    applyCommand(),
    syncCommand(),
    statusCommand(),
    listCommand(),
    historyCommand(),
    diffCommand(),
    approveCommand(),
    steerCommand("pause", "give the current revision to no further cluster").option("--reason <text>", "say why"),
    steerCommand("resume", "end a pause or, if there is none, try the failed clusters again"),
    steerCommand("retry", "give the failed clusters a new try, or roll out again what rollout.onFailure has undone"),
    undoCommand(),
    deleteCommand(),
  ]) {
    command.addCommand(one);
  }
  return command;
}

function withWait(command: Command, description = "follow the rollout until it is complete or halts"): Command {
  const timeout = new Option("--timeout <duration>", "stop waiting after this long, such as 30m");
  return command.option("--wait", description).addOption(timeout.argParser(duration).implies({ wait: true }));
}

function duration(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

function revisionNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("It needs the number of a revision.");
  return Number(text);
}

function revisionOption(description = "do nothing unless this is the current revision"): Option {
  return new Option("--revision <number>", description).argParser(revisionNumber);
}

function noteOption(description: string): Option {
  return new Option("--note <text>", description).argParser((text) => {
    if (text.length <= PLACEMENT_LIMITS.note) return text;
    throw new InvalidArgumentError(`A note may have ${PLACEMENT_LIMITS.note} characters.`);
  });
}

async function waitIfAsked(status: PlacementStatus, flags: WaitFlags): Promise<PlacementStatus | undefined> {
  return flags.wait ? follow(adminClient(flags), status, { timeoutMs: flags.timeout, quiet: flags.json }) : status;
}

function dryRunOption(): Option {
  const description = "only show what would change, and have a cluster of each wave validate it";
  return new Option("--dry-run", description).conflicts("wait");
}

function applyCommand(): Command {
  return withWait(adminCommand("apply", "store placements, and start to roll out what has changed"))
    .requiredOption("-f, --filename <path>", "a file, a folder, or - for standard input (repeatable)", repeated)
    .addOption(dryRunOption())
    .addOption(revisionOption("do nothing unless this is the current revision; 0 if there is to be no placement yet"))
    .addOption(noteOption("keep this with the revision (default: the commit, in a git checkout)"))
    .addHelpText("after", APPLY_HELP)
    .action(async (flags: WaitFlags & { filename: string[]; dryRun?: true; note?: string }) => {
      const client = adminClient(flags);
      const { readLocatedPlacements } = await import("./read.ts");
      const results: Applied[] = [];
      const { revision } = flags;
      for (const path of flags.filename) await checkWhole(path);
      // The note comes from git, which can run while the files are read.
      const [note, located] = await Promise.all([
        flags.note ?? commitNote(flags.filename),
        readLocatedPlacements(flags.filename),
      ]);
      const documents = await orderToApply(client, located);
      if (revision !== undefined && documents.length > 1) {
        throw new Error(`--revision is about one placement, and the input has ${documents.length}`);
      }
      if (documents.length > 1 && !flags.dryRun)
        await announceWants(client, documents.map(({ document }) => document).filter(adopts));
      for (const { document } of documents) results.push(await applyDocument(client, document, { ...flags, note }));
      const ends = await followAll(client, flags.wait ? results.map(({ status }) => status) : [], flags);
      for (const result of results) result.status = ends.get(result.status.name) ?? result.status;
      show(flags, results, () => []);
    });
}

function syncCommand(): Command {
  return withWait(adminCommand("sync", "make the Worker match a folder that has a subfolder for each placement"))
    .argument("<dir>")
    .option("--prune", "delete the placements that came from this folder and are missing now, with their objects")
    .addOption(dryRunOption())
    .addOption(noteOption("keep this with each new revision (default: the commit, in a git checkout)"))
    .option("--name <name>", "what the Worker knows the folder by (default: its repository and its path in that)")
    .option(
      "--take-over",
      "also take the placements that were synced from another folder, or from a commit that this checkout lacks",
    )
    .addHelpText("after", SYNC_HELP)
    .action(async (dir: string, flags: CommonFlags & SyncFlags) => {
      const { sync } = await import("./sync.ts");
      show(flags, await sync(adminClient(flags), dir, flags), () => []);
    });
}

function statusCommand(): Command {
  return withWait(adminCommand("status", "show each cluster's revision, health and error"))
    .argument("<name>")
    .addHelpText(
      "after",
      "\nExits with 2 if the rollout has halted, been undone by onFailure or lost a wave,\na removal awaits confirmation, or its owner is gone.",
    )
    .action(async (name: string, flags: WaitFlags) => {
      const status = await waitIfAsked(await adminClient(flags).call(placement.$get, { param: { name } }), flags);
      show(flags, status ?? null, () => (status && !flags.wait ? statusLines(status) : []));
      if (status && (isStuck(status) || concerns(status).length > 0)) process.exitCode = TROUBLE;
    });
}

function listCommand(): Command {
  return adminCommand("list", "list the placements").action(async (flags: CommonFlags) => {
    const { placements, unreadable } = await listPlacements(adminClient(flags));
    const lines = placements.length > 0 || unreadable.length === 0 ? listLines(placements) : [];
    show(flags, { placements, unreadable }, () => [...lines, ...unreadable.map(describeUnreadable)]);
    if (unreadable.length > 0) process.exitCode = TROUBLE;
  });
}

function historyCommand(): Command {
  return adminCommand("history", "list a placement's revisions")
    .argument("<name>")
    .action(async (name: string, flags: CommonFlags) => {
      const history = await adminClient(flags).call(placement.history.$get, { param: { name } });
      show(flags, history, () => historyLines(history));
    });
}

function diffCommand(): Command {
  return adminCommand("diff", "show the objects and fields that a revision changed")
    .argument("<name>")
    .option("--from <number>", "compare with this revision (default: the one before; 0: nothing)", revisionNumber)
    .option("--to <number>", "the revision to show (default: the current one)", revisionNumber)
    .action(async (name: string, flags: CommonFlags & { from?: number; to?: number }) => {
      const query = { from: flags.from?.toString(), to: flags.to?.toString() };
      const diff = await adminClient(flags).call(placement.diff.$get, { param: { name }, query });
      show(flags, diff, () => diffLines(name, diff));
    });
}

type Steer = "pause" | "resume" | "retry" | "approve" | "undo";

interface SteerFlags extends WaitFlags {
  removal?: true;
  cluster?: string[];
  skipWave?: true;
  to?: number;
  note?: string;
  reason?: string;
}

async function steer(action: Steer, name: string, flags: SteerFlags): Promise<PlacementStatus | UndoneStatus> {
  const { revision, removal, cluster: clusters, skipWave, to, note, reason } = flags;
  if (clusters && !removal) throw new Error("--cluster goes with --removal");
  const { call } = adminClient(flags);
  const param = { name };
  if (action === "approve")
    return call(placement.approve.$post, { param, json: { revision, removal, clusters, skipWave } });
  if (action === "undo") return call(placement.undo.$post, { param, json: { revision, to, note } });
  return call(placement[action].$post, { param, json: { revision, reason } });
}

function steerCommand(action: Steer, description: string): Command {
  const command = adminCommand(action, description)
    .argument("<name>")
    .addOption(revisionOption())
    .action(async (name: string, flags: SteerFlags) => {
      const answer = await steer(action, name, flags);
      const undo = "undo" in answer ? answer.undo : undefined;
      if (undo && !flags.json) print([undoLine(answer, undo)]);
      const status = await waitIfAsked(answer, flags);
      show(flags, status ? { ...status, undo } : null, () =>
        status && !flags.wait ? [headline(status), status.message, ...concerns(status)] : [],
      );
    });
  return action === "pause" ? command : withWait(command);
}

function approveCommand(): Command {
  return steerCommand("approve", "let the wave that waits for approval begin")
    .option("--removal", "instead, confirm the removal of the objects from the deselected clusters")
    .option("--cluster <id>", "with --removal: only from this cluster (repeatable)", repeated)
    .addOption(
      new Option("--skip-wave", "instead, go on without a wave that has lost its clusters").conflicts("removal"),
    );
}

function undoCommand(): Command {
  const description = "go back to the last good revision that has not been undone itself";
  return steerCommand("undo", description)
    .option("--to <number>", "go back to this revision instead, even if it has been undone", revisionNumber)
    .addOption(noteOption("say why, for the history"));
}

function deleteCommand(): Command {
  return withWait(
    adminCommand("delete", "remove a placement's objects from every cluster, and then the placement"),
    "return only when the placement has gone",
  )
    .argument("<name>")
    .option("--force", "even if a controller or a handler of the Worker owns it")
    .option("--no-hooks", "do not run its chart's pre-delete and post-delete hooks")
    .addOption(revisionOption())
    .action(async (name: string, flags: WaitFlags & { force?: true; hooks: boolean }) => {
      const deleting = await adminClient(flags).call(placement.$delete, {
        param: { name },
        query: {
          force: flags.force && "true",
          hooks: flags.hooks ? undefined : "false",
          revision: flags.revision?.toString(),
        },
      });
      const status = await waitIfAsked(deleting, flags);
      const away = "A cluster that is away removes its objects when it returns.";
      show(flags, status ?? null, () => [
        status?.clusters.length ? `${name}: ${status.message}` : `${name} is deleted.`,
        away,
      ]);
    });
}
