import * as z from "zod";
import type { HealthVerdict } from "../../kube/health.ts";
import type { KubeObject } from "../../kube/object.ts";

/** Says in CEL when the objects of one kind are healthy, and when they have failed. */
export interface HealthRule {
  apiVersion: string;
  kind: string;
  current: string;
  inProgress?: string | undefined;
  failed?: string | undefined;
}

export const HealthRules: z.ZodType<HealthRule[]> = z.never("health rules are not supported");

/** Gives `undefined` for an object that no rule is about. */
export function judgeBy(_rules: readonly HealthRule[] = []): (object: KubeObject) => HealthVerdict | undefined {
  return () => undefined;
}
