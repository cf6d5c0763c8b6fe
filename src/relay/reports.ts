import { messageOf } from "../kube/errors.ts";
import { resourceName } from "../kube/kind.ts";
import { formatKey, type ObjectKey } from "../kube/object.ts";
import { encodeFrame } from "../protocol/frames.ts";
import { isPathSegment } from "../protocol/query.ts";
import type { ControllerStatus, KeyReport, Problem, RelayStatus } from "../protocol/reports.ts";
import type { Key } from "../protocol/run.ts";
import { Question } from "../protocol/tunnel.ts";
import { heldFinalizers, missingPermissions } from "./inspection.ts";
import { isSlowed } from "./loops.ts";
import { endDelay, isPaused, isReady, keyFor, mark } from "./queue.ts";
import { cachedObject, countObjects, type RelayState, type Workload } from "./state.ts";
import { isExcluded } from "./workloads.ts";

const MAX_TROUBLED = 25;
const MAPPING_PROBLEM_MS = 600_000;

/** Answers a question from the hub. Never rejects. */
export async function answerQuestion(state: RelayState, asked: unknown): Promise<string> {
  const question = Question.safeParse(asked);
  if (!question.success)
    return encodeFrame({ error: "this relay does not understand the question; it may need an upgrade" });
  try {
    return encodeFrame({ report: await reportOn(state, question.data) });
  } catch (error) {
    return encodeFrame({ error: messageOf(error) });
  }
}

async function reportOn(state: RelayState, question: Question): Promise<unknown> {
  switch (question.about) {
    case "wake":
      return wakeKey(state, question.key, question.uid);
    case "trigger":
      return trigger(state, question.key, "manual");
    case "status":
      return statusOf(state);
    case "metrics":
      return state.metrics.families();
    case "finalizers":
      return heldFinalizers(state, question.uses);
    case "permissions":
      return missingPermissions(state);
    case "why": {
      const wanted = question.kind.toLowerCase();
      return [...state.workloads.values()].flatMap((workload) => {
        const resource = workload.spec.sources[0]?.resource;
        if (
          !resource ||
          ![workload.spec.name, resource.kind.toLowerCase(), resource.plural, resourceName(resource)].includes(wanted)
        )
          return [];
        return [
          keyReport(
            state,
            workload,
            { namespace: resource.namespaced ? question.namespace : undefined, name: question.name },
            20,
          ),
        ];
      });
    }
  }
}

function wakeKey(state: RelayState, { controller, ...target }: Key, uid: string | undefined): boolean {
  const workload = state.workloads.get(controller);
  // Out of scope its object cannot be read, and its state may be wanted again, so the key is left to sleep.
  const outOfScope = target.namespace !== undefined && state.options.namespaces?.includes(target.namespace) === false;
  if (!workload || outOfScope) return false;
  const key = keyFor(workload, target);
  key.stored = true;
  if (uid === undefined) mark(state, key, { type: "timer" }, true);
  else if (cachedObject(workload, target)?.uid !== uid) mark(state, key, { type: "resync" }, false);
  return true;
}

/** Runs a key now. Gives `false` if no controller here has such an object. */
export function trigger(state: RelayState, { controller, ...target }: Key, cause: string): boolean {
  const workload = state.workloads.get(controller);
  if (!workload || !isPathSegment(target.name)) return false;
  if (!workload.keys.has(formatKey(target)) && cachedObject(workload, target) === undefined) return false;
  const key = keyFor(workload, target);
  mark(state, key, { type: cause }, true);
  if (!state.awaitingEcho.has(key)) endDelay(state, key);
  return true;
}

function keyReport(state: RelayState, workload: Workload, { namespace, name }: ObjectKey, runCount: number): KeyReport {
  const key = workload.keys.get(formatKey({ namespace, name }));
  const identity = { controller: workload.spec.name, namespace, name };
  const runs = state.history.latest(runCount, identity);
  const waiting = key && isSlowed(key, Date.now()) ? "slowed" : key?.dirt ? "queued" : "idle";
  return {
    ...identity,
    kind: workload.spec.sources[0]?.resource.kind ?? "",
    exists: cachedObject(workload, identity) !== undefined,
    state: isPaused(state, workload, identity) ? "paused" : key?.run && waiting !== "slowed" ? "running" : waiting,
    dueAt: key?.dueAt,
    runs: runs.length === 0 && key?.failure ? [key.failure] : runs,
  };
}

function problemsOf({ spec, sources, mappingProblem }: Workload): Problem[] {
  const problems = sources.flatMap(({ spec: { optional, role }, informers }) =>
    informers.flatMap(({ problem }) =>
      problem && !(optional && role !== "for" && problem.type === "missing-crd") ? [problem] : [],
    ),
  );
  if (spec.problem) problems.push({ type: "settings", message: spec.problem });
  if (mappingProblem && Date.now() - mappingProblem.at < MAPPING_PROBLEM_MS)
    problems.push({ type: "mapping", message: mappingProblem.message });
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

function controllerStatus(state: RelayState, workload: Workload): ControllerStatus {
  const { spec, sources } = workload;
  const keys = [...workload.keys.values()];
  const now = Date.now();
  const failing = keys.filter(({ failure }) => failure);
  const slowed = keys.filter((key) => isSlowed(key, now));
  const waiting = !isReady(workload) || sources[0]?.informers[0]?.state === "unserved";
  return {
    name: spec.name,
    kind: spec.sources[0]?.resource.kind ?? "",
    state: isExcluded(state, spec)
      ? "excluded"
      : isPaused(state, workload)
        ? "paused"
        : waiting
          ? "waiting"
          : "running",
    dryRun: spec.dryRun,
    problems: problemsOf(workload),
    objects: countObjects(workload),
    queued: keys.filter(({ dirt, run }) => dirt && !run).length,
    running: workload.running,
    failingCount: failing.length,
    slowedCount: slowed.length,
    troubled: [...new Set([...failing, ...slowed])]
      .slice(0, MAX_TROUBLED)
      .map((key) => keyReport(state, workload, key, 1)),
    ...state.history.totals(spec.name),
  };
}

export function statusOf(state: RelayState): RelayStatus {
  return {
    now: Date.now(),
    readOnly: state.options.readOnly === true,
    namespaces: state.options.namespaces,
    webhookProblem: state.webhook.problem,
    controllers: [...state.workloads.values()].map((workload) => controllerStatus(state, workload)),
    recent: state.history.latest(30),
  };
}
