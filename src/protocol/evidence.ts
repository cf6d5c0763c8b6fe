import * as z from "zod";
import { Key, RunLogLine } from "./run.ts";

/** What a key's row keeps of its last failure, until a run ends without one. */
export const Evidence = z.object({
  /** When the first failure of this streak ended, and when this one did. */
  since: z.number(),
  at: z.number(),
  run: z.string(),
  /** The version of the code that ran. Its source map gives the stack's lines in the source. */
  code: z.string(),
  error: z.string(),
  stack: z.string().optional(),
  /** The last lines that the run logged, and how many came before those. */
  logs: z.array(RunLogLine),
  logsDropped: z.int().optional(),
});
export type Evidence = z.infer<typeof Evidence>;

export interface MappedStack {
  stack: string;
  /** The innermost frame outside `node_modules`, with its line of source if the map has that. */
  source?: { place: string; text: string } | undefined;
}

/** A hub's note that a key is failing. Reconcilers cannot be listed, so this is how their evidence is found. */
export const FailingKey = Key.extend({ error: z.string().optional() });
export type FailingKey = z.infer<typeof FailingKey>;

export const EVIDENCE_LIMITS = {
  /** Of one run. The last ones are kept, being nearest to a failure. */
  logLines: 50,
  /** Of a line's message, and of its fields. */
  logLineLength: 500,
  /** Failing keys that a hub notes. Others keep their evidence, but a new relay counts them only once they run. */
  failingKeys: 5000,
  /** Of the error in such a note. */
  noteLength: 300,
} as const;
