// How traffic is taken from a Pod and given back: by a readiness gate, and by the finalizers of traffic controllers.
import * as z from "zod";
import { findCondition, setCondition } from "../../../index.ts";
import type { Pod } from "../../../kinds.ts";
import { isFinished } from "../collaset/pods.ts";
import type { Bare } from "../engine/adapter.ts";
import { isProtected } from "../engine/gate.ts";

/** While this condition is not True, the Pod is not Ready, and so is in no Service. */
const READINESS_GATE = "pod.kusionstack.io/service-ready";

/** Names the finalizers by which traffic controllers show that they send the Pod traffic. */
const AVAILABLE_CONDITIONS = "pod.kusionstack.io/available-conditions";
const AvailableConditions = z.object({ expectedFinalizers: z.record(z.string(), z.string()).nullish() });

export function isReady(pod: Pod): boolean {
  return findCondition(pod.status?.conditions, "Ready")?.status === "True";
}

/** A gate cannot be added to a Pod that exists, so one that was made without it is handled by its labels alone. */
export function hasGate({ spec }: Bare<Pod>): boolean {
  return spec?.readinessGates?.some(({ conditionType }) => conditionType === READINESS_GATE) ?? false;
}

export function addGate(pod: Bare<Pod>): void {
  if (!pod.spec || hasGate(pod)) return;
  pod.spec.readinessGates = [...(pod.spec.readinessGates ?? []), { conditionType: READINESS_GATE }];
}

export function isGateOpen(pod: Pod): boolean {
  return !hasGate(pod) || findCondition(pod.status?.conditions, READINESS_GATE)?.status === "True";
}

/** Edits the Pod's status. */
export function setGate(pod: Pod, open: boolean): void {
  const status = open ? "True" : "False";
  if (!hasGate(pod) || findCondition(pod.status?.conditions, READINESS_GATE)?.status === status) return;
  pod.status = { ...pod.status, conditions: setCondition(pod.status?.conditions, { type: READINESS_GATE, status }) };
}

/**
 * Waits for the kubelet to say that the Pod is not Ready. Writing that here would be quicker, but a kubelet that has yet
 * to see the gate writes Ready back, and the Pod would return to its Services as it is disrupted. A Pod that
 * has finished may keep a stale Ready for good.
 */
export function isDrained(pod: Pod): boolean {
  const mayServe = hasGate(pod) && (isGateOpen(pod) || (isReady(pod) && !isFinished(pod)));
  return !mayServe && !isProtected(pod);
}

/** The finalizers that the Pod's annotation expects, or an error if the annotation cannot be read. */
export function expectedFinalizers({ metadata }: Pod): string[] | Error {
  const text = metadata.annotations?.[AVAILABLE_CONDITIONS];
  try {
    return Object.values((text && AvailableConditions.parse(JSON.parse(text)).expectedFinalizers) || {});
  } catch (cause) {
    return new Error(`the annotation ${AVAILABLE_CONDITIONS} is malformed; correct or remove it`, { cause });
  }
}

export function hasExpectedFinalizers(pod: Pod): boolean {
  const expected = expectedFinalizers(pod);
  return Array.isArray(expected) && expected.every((finalizer) => pod.metadata.finalizers?.includes(finalizer));
}
