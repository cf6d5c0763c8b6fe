import { Command, InvalidArgumentError, Option } from "commander";
import { adminClient, adminCommand, type CommonFlags, withQuery } from "../../cli/admin/client.ts";
import { count, print, show, TROUBLE } from "../../cli/output.ts";
import { parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import { repeated } from "../../relay/command/flags.ts";
import type { PlacementHistory, PlacementStatus, PlacementSummary, UndoneStatus } from "../model/status.ts";
import type { AppliedPlacement, PlacementPage } from "../routes/views.ts";
import {
  concerns,
  headline,
  historyLines,
  isStuck,
  listLines,
  previewLines,
  statusLines,
  undoLine,
} from "./display.ts";
import { follow, placementPath } from "./follow.ts";

interface WaitFlags extends CommonFlags {
  wait?: boolean;
  timeout?: number;
  revision?: number;
}

const APPLY_HELP = `
Documents that are not Placements become objects of the one Placement that is given.
With --wait it exits with 2 if the rollout halts, loses a wave, is replaced or outlasts --timeout,
if a removal awaits confirmation, or if a newly selected cluster has failed.

Examples:
  outrigger placement apply -f web.yaml --wait
  helm template shop ./chart --skip-tests | outrigger placement apply -f rollout.yaml -f -`;

export function placementCommand(): Command {
  const command = new Command("placement").description("roll objects out to many clusters");
  for (const one of [
    applyCommand(),
    statusCommand(),
    listCommand(),
    historyCommand(),
    approveCommand(),
    steerCommand("pause", "give the current revision to no further cluster"),
    steerCommand("resume", "end a pause or, if there is none, try the failed clusters again"),
    steerCommand("retry", "give the failed clusters a new try and a new deadline"),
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

async function waitIfAsked(status: PlacementStatus, flags: WaitFlags): Promise<PlacementStatus | undefined> {
  return flags.wait ? follow(adminClient(flags), status, { timeoutMs: flags.timeout, quiet: flags.json }) : status;
}

function applyCommand(): Command {
  return withWait(adminCommand("apply", "store placements, and start to roll out what has changed"))
    .requiredOption("-f, --filename <path>", "a file, a folder, or - for standard input (repeatable)", repeated)
    .addOption(
      new Option("--dry-run", "only show which clusters would enter and leave, and their changes").conflicts("wait"),
    )
    .addOption(revisionOption("do nothing unless this is the current revision; 0 if there is to be no placement yet"))
    .addHelpText("after", APPLY_HELP)
    .action(async (flags: WaitFlags & { filename: string[]; dryRun?: boolean }) => {
      const client = adminClient(flags);
      const { readPlacements } = await import("./read.ts");
      const results: AppliedPlacement[] = [];
      const { dryRun, revision } = flags;
      const documents = await readPlacements(flags.filename);
      if (revision !== undefined && documents.length > 1) {
        throw new Error(`--revision is about one placement, and the input has ${documents.length}`);
      }
      for (const document of documents) {
        const path = withQuery(placementPath(document.metadata.name), { dryRun, revision });
        const applied = await client.request<AppliedPlacement>("PUT", path, document);
        results.push(applied);
        if (!flags.json) print([...appliedLines(applied), ...(dryRun || flags.wait ? [] : concerns(applied.status))]);
      }
      for (const result of results) result.status = (await waitIfAsked(result.status, flags)) ?? result.status;
      show(flags, results, () => []);
    });
}

function appliedLines({ changed, status, preview }: AppliedPlacement): string[] {
  const { name, revision, total, waves, clusters } = status;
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

function statusCommand(): Command {
  return withWait(adminCommand("status", "show each cluster's revision, health and error"))
    .argument("<name>")
    .addHelpText(
      "after",
      "\nExits with 2 if the rollout has halted or lost a wave, a removal awaits confirmation, or its owner is gone.",
    )
    .action(async (name: string, flags: WaitFlags) => {
      const status = await waitIfAsked(await adminClient(flags).request("GET", placementPath(name)), flags);
      show(flags, status ?? null, () => (status && !flags.wait ? statusLines(status) : []));
      if (status && (isStuck(status) || concerns(status).length > 0)) process.exitCode = TROUBLE;
    });
}

function listCommand(): Command {
  return adminCommand("list", "list the placements").action(async (flags: CommonFlags) => {
    const client = adminClient(flags);
    const placements: PlacementSummary[] = [];
    for (let after: string | undefined = ""; after !== undefined; ) {
      const page: PlacementPage = await client.request("GET", `/v1/placements?${new URLSearchParams({ after })}`);
      placements.push(...page.placements);
      after = page.next;
    }
    show(flags, { placements }, () => listLines(placements));
  });
}

function historyCommand(): Command {
  return adminCommand("history", "list a placement's revisions")
    .argument("<name>")
    .action(async (name: string, flags: CommonFlags) => {
      const history = await adminClient(flags).request<PlacementHistory>("GET", placementPath(name, "history"));
      show(flags, history, () => historyLines(history));
    });
}

/** `bodyOf` gives what the command's own flags add to its request. */
function steerCommand<Flags>(action: string, description: string, bodyOf?: (flags: Flags) => object): Command {
  const command = adminCommand(action, description)
    .argument("<name>")
    .addOption(revisionOption())
    .action(async (name: string, flags: WaitFlags & Flags) => {
      const body = { revision: flags.revision, ...bodyOf?.(flags) };
      const answer: PlacementStatus | UndoneStatus = await adminClient(flags).request(
        "POST",
        placementPath(name, action),
        body,
      );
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
  const bodyOf = ({ removal, cluster, skipWave }: { removal?: true; cluster?: string[]; skipWave?: true }) => {
    if (cluster && !removal) throw new Error("--cluster goes with --removal");
    return { removal, clusters: cluster, skipWave };
  };
  return steerCommand("approve", "let the wave that waits for approval begin", bodyOf)
    .option("--removal", "instead, confirm the removal of the objects from the deselected clusters")
    .option("--cluster <id>", "with --removal: only from this cluster (repeatable)", repeated)
    .addOption(
      new Option("--skip-wave", "instead, go on without a wave that has lost its clusters").conflicts("removal"),
    );
}

function undoCommand(): Command {
  const description = "go back to the last good revision that has not been undone itself";
  return steerCommand("undo", description, ({ to }: { to?: number }) => ({ to })).option(
    "--to <number>",
    "go back to this revision instead, even if it has been undone",
    revisionNumber,
  );
}

function deleteCommand(): Command {
  return withWait(
    adminCommand("delete", "remove a placement's objects from every cluster, and then the placement"),
    "return only when the placement has gone",
  )
    .argument("<name>")
    .option("--force", "even if a controller or a handler of the Worker owns it")
    .addOption(revisionOption())
    .action(async (name: string, flags: WaitFlags & { force?: boolean }) => {
      const path = withQuery(placementPath(name), { force: flags.force, revision: flags.revision });
      const status = await waitIfAsked(await adminClient(flags).request("DELETE", path), flags);
      const away = "A cluster that is away removes its objects when it returns.";
      show(flags, status ?? null, () => [
        status?.clusters.length ? `${name}: ${status.message}` : `${name} is deleted.`,
        away,
      ]);
    });
}
