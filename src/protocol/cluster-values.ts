/** A cluster's values: JSON that placements fill in. Its hub holds the only copy. */
import * as z from "zod";
import { nestsDeeperThan, stringifyJson } from "../kube/json.ts";
import { isQualifiedName } from "../kube/selector.ts";

export const VALUE_LIMITS = {
  /** All of one cluster's, in characters of compact JSON. A page of the list of clusters holds 500 times this. */
  size: 32 * 1024,
  depth: 20,
} as const;

export type ClusterValue = string | number | boolean | object;
export type ClusterValues = Record<string, ClusterValue>;

/** As they are stored. A schema for JSON would copy each value, and lose a key named `__proto__`. */
export const StoredValues = z.record(z.string(), z.unknown() as z.ZodType<ClusterValue>);

export const ValueKey = z.string().refine(isQualifiedName, "not a valid key; it is spelt like a label's");

export const GivenValue = StoredValues.valueType.superRefine((value, context) => {
  const problem = problemWith(value);
  if (problem) context.addIssue(problem);
});

export const GivenValues = z.record(ValueKey, GivenValue);

function problemWith(value: unknown): string | undefined {
  if (value == null) return 'expected a value; for empty text write ""';
  const text = stringifyJson(value);
  if (text.length > VALUE_LIMITS.size) return `a cluster's values may have ${VALUE_LIMITS.size} characters as JSON`;
  if (nestsDeeperThan(text, VALUE_LIMITS.depth)) return `a value may nest ${VALUE_LIMITS.depth} levels deep`;
  return isExact(value) ? undefined : "a number beyond 2^53 would lose digits; put it in quotes";
}

function isExact(value: unknown): boolean {
  if (typeof value === "number" || typeof value === "bigint") return Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER;
  return typeof value !== "object" || value === null || Object.values(value).every(isExact);
}

/** Why a number that a person wrote is no good as a value, if it is not. `007` and `1.10` are mostly meant as text. */
export function spellingProblem(written: string, read: number): string | undefined {
  if (written === String(read)) return undefined;
  return `${written} would be read as the number ${read}; write the number so, or put it in quotes to keep it as text`;
}
