import * as z from "zod";
import { type Context, type KubeObject, messageOf } from "../../../index.ts";
import type { HookContext, XSetStatus } from "./adapter.ts";
import type { Adapter } from "./complete-adapter.ts";
import type { LabelNames } from "./labels.ts";
import { type Operation, operation } from "./lifecycle.ts";
import { readSpec, type Spec } from "./spec.ts";
import type { ConditionOutcome } from "./status.ts";
import { isInterruption } from "./waves.ts";

export const Settings = z.strictObject({
  /** Whether the gate stand-in runs. Keep it equal to that controller's own setting. */
  gate: z.boolean().default(true),
  /** Remove names from the set's three lists once they have been acted on. */
  reclaimScaleStrategy: z.boolean().default(false),
});
export type Settings = z.output<typeof Settings>;

type RunContext = HookContext & Pick<Context<Settings>, "budget" | "events" | "settings">;

/** What every step of one pass over one set works with. */
export interface Pass extends RunContext {
  readonly adapter: Adapter;
  readonly labels: LabelNames;
  readonly update: Operation;
  readonly scaleIn: Operation;
  readonly set: KubeObject;
  readonly spec: Spec;
  readonly storedStatus: XSetStatus;
  /** Filled in as the steps go, so that the status can be written however far they get. */
  readonly report: { listed?: KubeObject[]; outcomes: ConditionOutcome[]; waitMs: number };
}

export function beginPass(adapter: Adapter, set: KubeObject, context: RunContext): Pass {
  return {
    ...context,
    adapter,
    labels: adapter.labels,
    update: operation(adapter.labels, adapter.updateLifecycle, context.settings),
    scaleIn: operation(adapter.labels, adapter.scaleInLifecycle, context.settings),
    set,
    spec: readSpec(adapter, set),
    storedStatus: adapter.readStatus(set) ?? {},
    report: { outcomes: [], waitMs: Infinity },
  };
}

/** Has the set looked at again in `ms`. `Infinity` leaves that to the next event, and 0 is no wait at all. */
export function comeBackIn({ report }: Pass, ms: number): void {
  if (ms > 0) report.waitMs = Math.min(report.waitMs, ms);
}

/** Runs a step, and records a Warning with this reason if it fails. */
export async function warnOnFailure<T>({ events }: Pass, reason: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    if (!isInterruption(error)) events.warning(reason, messageOf(error));
    throw error;
  }
}

/** Runs a step, and makes the condition `type` False with this reason if it fails. */
export async function falseOnFailure<T>(pass: Pass, type: string, reason: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    if (!isInterruption(error)) {
      pass.report.outcomes.push({ type, status: "False", reason, message: messageOf(error) });
    }
    throw error;
  }
}
