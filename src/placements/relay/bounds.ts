// Holds the runs of assignments to the consent of the cluster's owner. The Worker writes every spec, so none is trusted.
import type { Call } from "../../protocol/calls.ts";
import type { ControllerSpec } from "../../protocol/manifest.ts";
import { sameResource } from "../../protocol/query.ts";
import type { EndedRun } from "../../relay/run/dispatcher.ts";
import type { ActiveRun } from "../../relay/run/run.ts";
import { ASSIGNMENTS } from "../protocol/names.ts";
import { type Consent, checkConsent } from "./consent.ts";
import { awaitTurn, type Surroundings } from "./turns.ts";

/** Whether a controller's keys are assignments. Its runs are then bound, whatever else its spec says. */
function isForAssignments({ sources: [primary] }: ControllerSpec): boolean {
  return primary !== undefined && sameResource(primary.resource, ASSIGNMENTS);
}

/**
 * Whether a controller is exempt from `--controller`. `byConsent` counts only if all that it can do is bound here. Any
 * further source would bring it objects with no call that could be refused.
 */
export function runsByConsent(spec: ControllerSpec): boolean {
  return spec.byConsent === true && spec.sources.length === 1 && isForAssignments(spec);
}

/** Throws if the owner has not consented to this call, and gives a promise if the call must wait. */
export function admitCall(
  consent: Consent,
  around: Surroundings,
  run: ActiveRun,
  call: Call,
): Promise<void> | undefined {
  if (!isForAssignments(run.controller.spec)) return undefined;
  checkConsent(consent, run.key, call);
  return awaitTurn(run, call, around);
}

/** Events are writes that come with a run's end and not as calls. An assignment has no object to have any. */
export function admitEnding(run: EndedRun): EndedRun {
  return isForAssignments(run.spec) ? { ...run, ack: { ...run.ack, events: undefined } } : run;
}
