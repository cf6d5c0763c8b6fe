// What every rule of health is made of.
import { findCondition } from "./conditions.ts";
import type { KubeObject } from "./object.ts";

/** What kstatus calls Current, InProgress and Failed. An object that is being deleted is progressing. */
export type Health = "healthy" | "progressing" | "failed";

export interface HealthVerdict {
  health: Health;
  /** What it waits for, or why it failed. */
  message?: string | undefined;
}

export interface Condition {
  type?: string;
  status?: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
  lastUpdateTime?: string;
}

export interface Conditioned extends KubeObject {
  status?: { observedGeneration?: number; conditions?: Condition[] };
}

export const HEALTHY: HealthVerdict = { health: "healthy" };

export function progressing(message: string): HealthVerdict {
  return { health: "progressing", message };
}

export function failed(message: string): HealthVerdict {
  return { health: "failed", message };
}

export function isStale({ metadata }: Conditioned, observed: unknown): boolean {
  return typeof observed === "number" && metadata.generation !== undefined && observed !== metadata.generation;
}

export function behind({ metadata }: Conditioned, observed: number | undefined): HealthVerdict {
  return progressing(`its controller has seen generation ${observed}, not yet ${metadata.generation}`);
}

/** A custom resource's `conditions` can have any shape. */
export function conditionsOf({ status }: Partial<Conditioned>): Condition[] {
  return Array.isArray(status?.conditions) ? status.conditions.filter(Boolean) : [];
}

/** The condition of this type, if it has this status. */
export function condition(object: Partial<Conditioned>, type: string, wanted: string): Condition | undefined {
  const found = findCondition(conditionsOf(object), type);
  return found?.status === wanted ? found : undefined;
}

export function describe({ type, status, reason, message }: Condition): string {
  return [reason, message].filter(Boolean).join(": ") || `${type} is ${status}`;
}

/** The verdict on an object whose status is beside the point: it is being deleted, or the status is of an older spec. */
export function outdated(object: Conditioned): HealthVerdict | undefined {
  if (object.metadata.deletionTimestamp) return progressing("it is being deleted");
  const observed = object.status?.observedGeneration;
  return isStale(object, observed) ? behind(object, observed) : undefined;
}
