import { formatKey, parseKey } from "../../kube/object.ts";
import type { ObjectSearch } from "../../protocol/lookups.ts";
import type { ControllerStatus, KeyReport, Problem, RelayStatus, Report } from "../../protocol/reports.ts";
import type { Key } from "../../protocol/run.ts";
import { wallTimeOf } from "../clock.ts";
import { isFailing } from "../controller/key-memory.ts";
import { isInProgress } from "../queue/work-queue.ts";
import type { ControllerView, RelayParts } from "./parts.ts";
import { waitingOf } from "./waiting.ts";

/** How many failing keys a status names for each controller, and how many waiting ones. */
const NAMED_KEYS = { full: 25, brief: 5 };
const MAX_FOUND = 1000;

export function statusOf(relay: RelayParts, brief = false): RelayStatus {
  return {
    now: relay.clock.wall(),
    readOnly: relay.limits.readOnly === true,
    namespaces: relay.limits.namespaces,
    batchProblem: relay.link.problems.batches,
    controllers: relay.controllers.all().map((controller) => controllerStatus(relay, controller, brief)),
    recent: brief ? [] : relay.history.latest(30),
  };
}

/** Reports on an object for each controller of its kind. `kind` may also be a plural or a controller's name. */
export function whyOf(relay: RelayParts, { controller: name, ...key }: Key): KeyReport | undefined {
  const controller = relay.controllers.named(name);
  return controller && keyReport(relay, controller, formatKey(key), 20);
}

/** Finds objects by part of their name. Failing ones come first and then waiting ones, each in the order of names. */
export function findObjects(
  relay: RelayParts,
  { controller: only, search = "", show, offset, count }: ObjectSearch,
): Report<"objects"> {
  const text = search.toLowerCase();
  const controllers = relay.controllers.all().filter(({ spec }) => (only ?? spec.name) === spec.name);
  const having = (keysOf: (controller: ControllerView) => string[]) =>
    controllers.flatMap((controller) =>
      keysOf(controller)
        .filter((key) => key.toLowerCase().includes(text))
        .sort()
        .map((key) => ({ controller, key })),
    );
  const found = [
    ...(show === "waiting" ? [] : having((controller) => keyCounts(controller).failing)),
    ...(show === "failing" ? [] : having(waitingKeys)),
    ...(show === undefined ? having((controller) => soundKeys(controller, false)) : []),
  ];
  const page = found.slice(offset, offset + Math.min(count, MAX_FOUND));
  return {
    now: relay.clock.wall(),
    total: found.length,
    objects: page.map(({ controller, key }) => ({ ...keyReport(relay, controller, key, 1), runs: [] })),
  };
}

export function waitingKeys(controller: ControllerView): string[] {
  return soundKeys(controller, true);
}

/** Of the objects whose runs do not fail, either those that are waiting or the others. */
function soundKeys(controller: ControllerView, waiting: boolean): string[] {
  const keys: string[] = [];
  for (const watch of controller.sources[0]?.watches ?? []) {
    for (const entry of watch.all()) {
      if ((waitingOf(entry) !== undefined) === waiting && !isFailing(controller.keys.memoryOf(entry.key)))
        keys.push(entry.key);
    }
  }
  return keys;
}

/** The keys of a controller that need somebody's attention, and how many wait to run. */
export function keyCounts(controller: ControllerView): { failing: string[]; slowed: string[]; queued: number } {
  const { queue } = controller;
  const keys = [...controller.keys.all()];
  return {
    failing: keys.flatMap(([key, memory]) => (isFailing(memory) ? key : [])),
    slowed: keys.flatMap(([key]) => (queue.slowedBy(key) > 0 ? key : [])),
    queued: [...queue.states()].filter(([, state]) => state.work && !isInProgress(state)).length,
  };
}

function controllerStatus(relay: RelayParts, controller: ControllerView, brief: boolean): ControllerStatus {
  const { spec } = controller;
  const { failing, slowed, queued } = keyCounts(controller);
  const waiting = waitingKeys(controller);
  const totals = relay.history.totals(spec.name);
  const some = (keys: string[]): KeyReport[] =>
    keys.slice(0, brief ? NAMED_KEYS.brief : NAMED_KEYS.full).map((key) => keyReport(relay, controller, key, 1));
  return {
    name: spec.name,
    kind: spec.sources[0]?.resource.kind ?? "",
    state: controllerState(relay, controller),
    dryRun: spec.dryRun,
    problems: [...controller.problems, ...heldKeysProblem(controller)],
    objects: controller.objectCount,
    queued,
    running: controller.queue.running,
    failingCount: failing.length,
    slowedCount: slowed.length,
    troubled: some([...new Set([...failing, ...slowed])]),
    waitingCount: waiting.length,
    waiting: brief ? [] : some(waiting),
    ...totals,
    activity: totals.activity.filter(({ runs }) => !brief || runs > 0),
  };
}

function controllerState({ controllers }: RelayParts, controller: ControllerView): ControllerStatus["state"] {
  if (controllers.isExcluded(controller.spec)) return "excluded";
  if (controller.isPaused()) return "paused";
  return controller.synced ? "running" : "waiting";
}

function heldKeysProblem({ queue }: ControllerView): Problem[] {
  const held = [...queue.states()].filter(([, state]) => state.is === "held" && state.reason === "unserved");
  if (!held[0]) return [];
  const which = held.length === 1 ? `${held[0][0]} is` : `${held[0][0]} and ${held.length - 1} more are`;
  const message = `${which} held until the kind is served again, or the relay can get its CRD and finds that it was deleted`;
  return [{ type: "unserved", message }];
}

function keyReport(
  { clock, history }: RelayParts,
  controller: ControllerView,
  key: string,
  runCount: number,
): KeyReport {
  const identity = { controller: controller.spec.name, ...parseKey(key) };
  const { dueAt, failure, inheritedError } = controller.keys.memoryOf(key);
  const runs = history.latest(runCount, identity);
  return {
    ...identity,
    kind: controller.spec.sources[0]?.resource.kind ?? "",
    exists: controller.objectOf(key) !== undefined,
    state: keyState(controller, key),
    dueAt: dueAt === undefined ? undefined : wallTimeOf(clock, dueAt),
    lastError: failure?.error ?? inheritedError,
    waiting: waitingOf(controller.objectOf(key)),
    runs: runs.length === 0 && failure ? [failure] : runs,
  };
}

function keyState(controller: ControllerView, key: string): KeyReport["state"] {
  const state = controller.queue.stateOf(key);
  if (controller.isPaused(key)) return "paused";
  if (controller.queue.slowedBy(key) > 0) return "slowed";
  if (isInProgress(state)) return "running";
  if (state.is === "held" && state.reason === "unserved") return "held";
  return state.work ? "queued" : "idle";
}
