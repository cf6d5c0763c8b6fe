import { resourceName } from "../../kube/kind.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import type { Environment } from "../environment.ts";
import { hostInstances } from "./instances.ts";
import { type Fault, needsWholeEnvironment, planFaults } from "./plan.ts";
import { type Exploration, FAULT_KINDS, type Scenario, stepsOf } from "./scenario.ts";
import { playTrial, type TrialResult } from "./trial.ts";

/** One bug fails many trials, so the search ends here. */
const MAX_FAILURES = 5;
const MAX_LINES = 12;

/**
 * Plays a scenario without faults, then once for each fault at each point, and throws if any trial comes to rest in
 * another state. It restarts the Worker and holds watches back, so nothing else may use the environment meanwhile.
 *
 * @example
 * await exploreFaults(env, {
 *   steps: [
 *     ({ client, namespace }) => client.create(Greeting, { metadata: { namespace, name: "a" }, spec: { text: "hi" } }),
 *     ({ client, namespace }) => client.patch(Greeting, { namespace, name: "a" }, { spec: { text: "bye" } }),
 *   ],
 * });
 */
export async function exploreFaults(env: Environment, scenario: Scenario): Promise<Exploration> {
  const { faults: kinds = FAULT_KINDS, concurrency = 4, replay = process.env.OUTRIGGER_REPLAY } = scenario;
  const unknown = kinds.find((kind) => !FAULT_KINDS.includes(kind));
  if (unknown) throw new TypeError(`"${unknown}" is no kind of fault; there are ${FAULT_KINDS.join(", ")}`);
  if (!(concurrency >= 1)) throw new TypeError("`concurrency` must be at least 1");

  await hostInstances(env);
  const watched = env.relay.watches().map(({ selection }) => selection.resource);
  const shared = { env, scenario, resources: new Map(watched.map((one) => [resourceName(one), one])) };

  const clean = await playTrial(shared);
  if (clean.failure) throw new Error(report("The scenario fails with no fault", clean));
  const writes = clean.records.flatMap((record) => record.writes).length;
  const calls = clean.records.flatMap((record) => record.calls).length;
  if (clean.runs.length === 0) {
    throw new Error("No controller ran. Create objects in the trial's namespace, or put that in their names.");
  }
  const expected = clean.states;
  const control = await playTrial({ ...shared, expected });
  if (control.failure) {
    const advice = "If the difference is harmless, remove it with `normalize`.";
    throw new Error(`${report("Two runs with no fault differ", control)}\n${advice}`);
  }

  const planned = planFaults(stepsOf(scenario), clean.records);
  const faults = planned.filter(({ id, kind }) =>
    replay ? id === replay : kinds.includes(kind) && (scenario.only?.test(id) ?? true),
  );
  if (replay && faults.length === 0)
    throw new Error(`This scenario has no fault ${replay}. It has:\n${planned.map(({ id }) => id).join("\n")}`);

  const exploration: Exploration = { writes, calls, passed: [], missed: [] };
  const failures: string[] = [];
  async function work(queue: Fault[]): Promise<void> {
    for (let fault = queue.shift(); fault && failures.length < MAX_FAILURES; fault = queue.shift()) {
      const outcome = await playTrial({ ...shared, expected, fault });
      if (!outcome.failure) exploration[outcome.struck ? "passed" : "missed"].push(fault.id);
      else {
        const title = `Fault: ${fault.description}${outcome.struck ? "" : " (it had not struck yet)"}`;
        failures.push(`${report(title, outcome)}\n  Replay it with OUTRIGGER_REPLAY=${fault.id}`);
      }
    }
  }
  const together = faults.filter((fault) => !needsWholeEnvironment(fault));
  await Promise.all(Array.from({ length: concurrency }, () => work(together)));
  await work(faults.filter(needsWholeEnvironment));

  if (failures.length === 0) return exploration;
  const tried = failures.length + exploration.passed.length + exploration.missed.length;
  const summary = `${failures.length} of ${tried} faults changed the outcome`;
  throw new Error([tried < faults.length ? `${summary}; the rest were not tried` : summary, ...failures].join("\n\n"));
}

function report(title: string, { failure, namespace, runs }: TrialResult): string {
  const { step = 0, lines = [] } = failure ?? {};
  const more = lines.length > MAX_LINES ? [`and ${lines.length - MAX_LINES} more`] : [];
  return [
    title,
    `  After step ${step + 1}, in namespace ${namespace}:`,
    ...[...lines.slice(0, MAX_LINES), ...more].map((line) => `    ${line}`),
    "  The last runs:",
    ...runs.slice(-MAX_LINES).map((run) => `    ${describeRun(run)}`),
  ].join("\n");
}

function describeRun({ controller, name, outcome, error, writes }: RunRecord): string {
  const made = writes.map(
    ({ verb, resource, name, subresource, code }) =>
      `${verb} ${[resource, name, subresource].filter(Boolean).join("/")} ${code}`,
  );
  return `${controller} ${name}: ${[...made, error ? `${outcome} (${error})` : outcome].join(", ")}`;
}
