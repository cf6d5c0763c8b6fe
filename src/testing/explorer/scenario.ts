import type { Duration } from "../../kube/duration.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { Client } from "../../runtime/client/types.ts";
import type { Manifests } from "../manifests.ts";

export const FAULT_KINDS = [
  "refused",
  "stopped",
  "cut-off",
  "lost-reply",
  "lost-outside-reply",
  "delayed",
  "unseen",
  "evicted",
  "twin",
] as const;
export type FaultKind = (typeof FAULT_KINDS)[number];

/** One play of a scenario. Several run at once, so put `namespace` in the name of anything that lives outside it. */
export interface Trial {
  /** Fresh for this trial. */
  readonly namespace: string;
  readonly client: Client;
  /** Server-side applies YAML files or objects, status included. */
  apply(manifests: Manifests): Promise<void>;
  /** Creates `<namespace>-<suffix>`, whose objects are compared too, and gives its name. */
  addNamespace(suffix: string): Promise<string>;
}

export interface Step {
  /** Changes the cluster, as a user or another controller would. The explorer then waits for the controllers. */
  act(trial: Trial): unknown;
  /** Keeps the explorer waiting until this is truthy. For progress that it cannot see: a kubelet's, an outside API's. */
  until?(trial: Trial): unknown;
  /** The outcome rightly depends on the controllers having handled this step before the next, so never hide it. */
  mustBeSeen?: boolean;
}

export interface Scenario {
  steps: readonly (Step | Step["act"])[];
  /** Gives state outside the cluster, as JSON data, to be compared with the rest. */
  observe?(trial: Trial): unknown;
  /** Removes from an object whatever may differ between two correct runs. Returning `false` leaves it out. */
  normalize?(object: KubeObject): unknown;
  /** Default: all. */
  faults?: readonly FaultKind[];
  /** @internal Narrows the faults further by their ids, for a scenario that has too many writes to try them all. */
  only?: Pick<RegExp, "test">;
  /** Try only the fault with this id, as a failure printed it. Default: `OUTRIGGER_REPLAY`, if that is set. */
  replay?: string;
  /** Trials at a time. Default: 4. */
  concurrency?: number;
  /** How long one step may take to come to rest. Default: 1m. */
  timeout?: Duration;
}

/** What was tried, by the id of each fault. */
export interface Exploration {
  /** The writes of the clean run. */
  writes: number;
  /** Its outside calls. */
  calls: number;
  passed: string[];
  /** Faults that never struck, because their trial did without the write or call that they were meant for. */
  missed: string[];
}

/**
 * A scenario's `observe` and `normalize`, with their errors put in `thrown`. Authors write them for the state at rest,
 * but the explorer also calls them on earlier states, and which of those it sees is a matter of timing.
 */
export function holdingErrors(
  scenario: Scenario,
): Required<Pick<Scenario, "observe" | "normalize">> & { thrown: readonly unknown[] } {
  const thrown: unknown[] = [];
  return {
    thrown,
    async observe(trial) {
      try {
        return await scenario.observe?.(trial);
      } catch (error) {
        return void thrown.push(error);
      }
    },
    normalize(object) {
      try {
        return scenario.normalize?.(object);
      } catch (error) {
        return void thrown.push(error);
      }
    },
  };
}

export function stepsOf({ steps }: Scenario): Step[] {
  return steps.map((step) => (typeof step === "function" ? { act: step } : step));
}
