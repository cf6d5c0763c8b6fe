import * as z from "zod";

/** Fields that are sent when an object is created, and then left alone. `paths` are JSON pointers. */
export interface IgnoreRule {
  target: { kind: string; namespace?: string | undefined; name?: string | undefined };
  paths: readonly string[];
}

export const IgnoreRules: z.ZodType<IgnoreRule[]> = z.never("ignore is not supported");
