import * as z from "zod";
import { Requirements } from "./query.ts";
import { Key, RunLogLine } from "./run.ts";

// What an administrator can look up through a relay, beyond its status.

/** Finds the objects that controllers are for, in the relay's cache. */
export const ObjectSearch = z.object({
  controller: z.string().optional(),
  /** Part of `namespace/name`, in any case. */
  search: z.string().optional(),
  /** `failing` or `waiting`. */
  show: z.string().optional(),
  offset: z.int(),
  count: z.int(),
});
export type ObjectSearch = z.infer<typeof ObjectSearch>;

export const LogRequest = Key.partial().extend({
  /** The cursor of the previous answer. Without it, the answer has the last `tail` lines. */
  after: z.string().optional(),
  tail: z.int(),
});
export type LogRequest = z.infer<typeof LogRequest>;

export const LogEntry = Key.extend(RunLogLine.shape).extend({ run: z.string() });
export type LogEntry = z.infer<typeof LogEntry>;

export const LogPage = z.object({
  /** Oldest first. */
  lines: z.array(LogEntry),
  cursor: z.string(),
  /** Lines after the given cursor may be missing: the relay has changed, or has dropped them. */
  gap: z.boolean(),
  /** More lines are ready now. */
  more: z.boolean(),
});
export type LogPage = z.infer<typeof LogPage>;

/** Holds if some value at a dotted path is the given one, contains it (`~`), or if none is (`!=`). */
export const FieldTest = z.object({ path: z.string(), operator: z.enum(["=", "!=", "~"]), value: z.string() });
export type FieldTest = z.infer<typeof FieldTest>;

/** One page of a list of any kind, from the API server. */
export const ObjectQuery = z.object({
  /** As kubectl takes it: a kind, a plural or a short name, perhaps with its group. */
  kind: z.string(),
  /** Absent for all namespaces. */
  namespace: z.string().optional(),
  name: z.string().optional(),
  labels: Requirements.optional(),
  where: z.array(FieldTest),
  /** Dotted paths whose values are wanted beside the API server's own columns. */
  paths: z.array(z.string()),
  /** Whether whole objects are wanted too. */
  whole: z.boolean(),
  cursor: z.string().optional(),
});
export type ObjectQuery = z.infer<typeof ObjectQuery>;

export const QueryPage = z.object({
  /** The API server's columns. kubectl shows the `wide` ones only on request. */
  columns: z.array(z.object({ name: z.string(), wide: z.boolean() })),
  rows: z.array(
    z.object({
      namespace: z.string().optional(),
      cells: z.array(z.string()),
      /** One for each of the query's `paths`. */
      values: z.array(z.string()),
      /** As JSON text, which keeps large integers exact. */
      object: z.string().optional(),
    }),
  ),
  /** Present if there is another page. */
  cursor: z.string().optional(),
});
export type QueryPage = z.infer<typeof QueryPage>;
