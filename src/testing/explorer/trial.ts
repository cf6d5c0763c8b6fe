import { setTimeout as sleep } from "node:timers/promises";
import type { ApiServer } from "../../apiserver/api-server.ts";
import { parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Resource } from "../../kube/kind.ts";
import type { ObjectKey } from "../../kube/object.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import { directClient } from "../direct-client.ts";
import type { Environment } from "../environment.ts";
import { resourceAt } from "../faults.ts";
import { applyManifests, namespaceManifests } from "../manifests.ts";
import { waitFor } from "../wait.ts";
import { compareStates } from "./difference.ts";
import { look } from "./look.ts";
import { type Fault, nameCall, nameWrite, type StepRecord } from "./plan.ts";
import { holdingErrors, type Scenario, type Step, stepsOf, type Trial } from "./scenario.ts";
import { type State, stateOf } from "./state.ts";
import { type Stage, strikeStep, strikeWrite } from "./strike.ts";

export interface TrialResult {
  namespace: string;
  /** What each step led to, and the state in which it came to rest. */
  records: StepRecord[];
  states: State[];
  struck: boolean;
  /** Why the trial failed, and in which step. */
  failure?: { step: number; lines: string[] };
  runs: RunRecord[];
}

export interface TrialOptions {
  env: Environment;
  scenario: Scenario;
  /** The kinds to compare. A trial adds those that it sees written. */
  resources: Map<string, Resource>;
  expected?: readonly State[];
  fault?: Fault;
}

/** How long a difference must last, in case something that the explorer cannot see is still at work. */
const PATIENCE_MS = 2000;
const POLL_MS = 100;
const WATCH_MS = 20;

/** Plays a scenario once in a fresh namespace, and stops at the first step that ends other than `expected`. */
export async function playTrial({ env, scenario, resources, expected, fault }: TrialOptions): Promise<TrialResult> {
  const steps = stepsOf(scenario);
  const timeoutMs = parseDuration(scenario.timeout ?? "1m");
  const namespace = await env.namespace();
  const namespaces = [namespace];
  const prefixes = new Set<string>();
  const records = steps.map((): StepRecord => ({ edited: new Set(), writes: [], calls: [] }));
  const outcome: TrialResult = { namespace, records, states: [], struck: false, runs: [] };
  const isOurs = (key: Partial<ObjectKey>): boolean => (key.namespace ?? key.name ?? "").includes(namespace);
  const ongoing: Promise<unknown>[] = [];
  let at = 0;
  /** Writes to the cluster, and outside calls that may have changed something. */
  let writeCount = 0;

  const api: ApiServer = {
    ...env.api,
    request(request) {
      if (request.method) records[at]?.edited.add(resourceAt(request.path));
      return env.api.request(request);
    },
  };
  const trial: Trial = {
    namespace,
    client: directClient(api),
    apply: (manifests) => applyManifests(api, manifests),
    async addNamespace(suffix) {
      const name = `${namespace}-${suffix}`;
      await env.apply(namespaceManifests(name));
      namespaces.push(name);
      return name;
    },
  };

  const busyWith = (): string | undefined => env.relay.busyWith(isOurs);

  const stage: Stage = {
    env,
    timeoutMs,
    idle: () =>
      waitFor(
        () => `rest: the relay is still busy with ${busyWith()}`,
        () => !busyWith(),
        timeoutMs,
      ),
    include(work) {
      work.catch(() => {});
      ongoing.push(work);
    },
  };

  /** At rest, the watches have shown everything, and running the keys whose timers are set changes nothing. */
  async function rest({ until }: Step): Promise<State> {
    let previous: { state: State; uids: string; answered: boolean } | undefined;
    for (const deadline = Date.now() + timeoutMs; ; ) {
      // Giving the watches a moment usually saves a round of lists.
      await sleep(WATCH_MS);
      await stage.idle();
      while (ongoing.length > 0) await ongoing.shift();
      const writesBefore = writeCount;
      const reached = until ? await until(trial) : true;
      const { observe, normalize, thrown } = holdingErrors(scenario);
      const observed = await observe(trial);
      const { objects, shown, orphans } = await look(env, [...resources.values()], namespaces);
      const writesAtLook = writeCount;
      const uids = objects.map(({ metadata }) => metadata.uid).join();
      const state = stateOf(objects, observed, { namespace, prefixes, normalize });
      env.relay.fireTimers(isOurs);
      await stage.idle();

      // Some writes change nothing, and some fail every time. Two equal looks prove that only if the controllers had
      // seen the first, and had answered it with writes.
      const changes = previous ? compareStates(previous.state, state) : [];
      const futile = previous?.answered && previous.uids === uids && changes.length === 0;
      const still = writeCount === writesBefore || futile;
      if (still && shown && reached && !orphans && ongoing.length === 0) {
        if (thrown.length > 0) throw thrown[0];
        return state;
      }
      if (Date.now() > deadline) {
        const why = !reached ? "`until` stayed false" : orphans ? "orphans were not collected" : "it kept changing";
        throw new Error([`no rest after ${timeoutMs} ms: ${why}`, ...changes, ...thrown.map(messageOf)].join("\n"));
      }
      previous = { state, uids, answered: shown && writeCount > writesAtLook };
      if (still && shown) await sleep(POLL_MS);
    }
  }

  async function play(step: Step): Promise<string[]> {
    if (fault?.step !== at || fault.write || fault.call) await step.act(trial);
    else {
      outcome.struck = true;
      await strikeStep(stage, fault, async () => {
        await step.act(trial);
        if (fault.kind === "unseen") await steps[++at]?.act(trial);
      });
    }
    for (let giveUpAt: number | undefined; ; await sleep(5 * POLL_MS)) {
      const state = await rest(steps[at] as Step);
      outcome.states[at] = state;
      const lines = expected ? compareStates(expected[at] as State, state) : [];
      giveUpAt ??= Date.now() + PATIENCE_MS;
      if (lines.length === 0 || Date.now() > giveUpAt) return lines;
    }
  }

  const stopIntercepting = env.faults.intercept(
    (write) => isOurs(write.key) || isOurs(write),
    (write, send) => {
      const { writes } = records[at] as StepRecord;
      const name = nameWrite(write, writes);
      writes.push({ name, write });
      writeCount++;
      if (!resources.has(write.resource)) resources.set(write.resource, write.definition);
      const prefix = (write.body as { metadata?: { generateName?: string } } | null)?.metadata?.generateName;
      if (prefix) prefixes.add(prefix);
      if (fault?.step !== at || fault.write !== name) return send();
      outcome.struck = true;
      return strikeWrite(stage, fault.kind, write, send);
    },
  );
  const stopInterceptingCalls = env.faults.interceptCalls((call) => {
    if (!isOurs(call.key)) return false;
    const { calls } = records[at] as StepRecord;
    const name = nameCall(call, calls);
    calls.push({ name });
    const strikes = fault?.step === at && fault.call === name;
    outcome.struck ||= strikes;
    // A read that fails counts too, so that the step does not end before it has been retried.
    if (strikes || !["GET", "HEAD"].includes(call.method)) writeCount++;
    return strikes;
  });
  for (; at < steps.length && !outcome.failure; at++) {
    const lines = await play(steps[at] as Step).catch((error: unknown) => messageOf(error).split("\n"));
    if (lines.length > 0) outcome.failure = { step: at, lines };
  }
  stopIntercepting();
  stopInterceptingCalls();
  return { ...outcome, runs: env.runs().filter(isOurs) };
}
