/** What the command and the Worker say to each other. `Head` and `Part` are also stored, in the backup's file. */
import * as z from "zod";
import { ClusterId, LocationHint } from "../../protocol/cluster.ts";
import type { KeyListing } from "./keys.ts";

export const BACKUP_LIMITS = {
  /** Durable Objects in one request. Each takes up to three of the 1,000 calls that the platform allows. */
  objects: 100,
  clusters: 20,
  /** A page of rows ends once it has this many characters, and so does an answer of pages. */
  pageSize: 256 * 1024,
  /** One row can have 8 MB, and is then escaped and encoded. */
  bodyBytes: 30 * 1024 * 1024,
  sessionMs: 24 * 60 * 60 * 1000,
} as const;

export const Head = z.object({
  id: z.uuid(),
  at: z.number(),
  /** Tells one OUTRIGGER_SECRET from another, and yields neither. */
  secret: z.string(),
  /** The newest entry of the audit record. */
  audit: z.object({ id: z.int(), at: z.number() }),
});
export type Head = z.infer<typeof Head>;

export const Subject = z.object({
  of: z.enum(["fleet", "placement", "hub", "key"]),
  name: z.string(),
  near: LocationHint.optional(),
});
export type Subject = z.infer<typeof Subject>;

/** Some of one Durable Object's rows. A `first` part voids those before it. */
export const Part = Subject.extend({ rows: z.string(), first: z.boolean(), last: z.boolean() });
export type Part = z.infer<typeof Part>;

export const NO_ROWS = "[]";

export interface Page {
  rows: string;
  /** If there are more: the row after which to go on. */
  next?: string | undefined;
  /** Pages fit together only if they agree in this. */
  stamp?: string | undefined;
  /** The Reconcilers that these rows show to have something stored. */
  keys?: string[] | undefined;
  near?: Subject["near"];
}

/** Something that a restore did not simply put back, or that a person should look at. */
export interface Remark {
  about:
    | "kept cluster"
    | "kept placement"
    | "kept token"
    | "revoked cluster"
    | "revoked token"
    | "token"
    | "paused"
    | "deletion"
    | "removal"
    | "orphaned";
  name: string;
}

const after = z.string().optional();

export const BackupStep = z.discriminatedUnion("do", [
  z.object({ do: z.literal("read"), wanted: z.array(Subject.extend({ after })).max(BACKUP_LIMITS.objects) }),
  z.object({ do: z.literal("list"), wanted: z.array(z.object({ id: ClusterId, after })).max(BACKUP_LIMITS.clusters) }),
]);

export const RestoreStep = z.discriminatedUnion("do", [
  z.object({
    do: z.literal("write"),
    parts: z.array(Part).max(BACKUP_LIMITS.objects),
    /** With placements: the clusters that the Worker had already. */
    kept: z.array(z.string()).optional(),
  }),
  z.object({ do: z.literal("open"), after }),
]);

export type Step = z.infer<typeof BackupStep> | z.infer<typeof RestoreStep>;

export interface StepAnswers {
  /** For as many of those that were wanted as fit. */
  read: Page[];
  list: KeyListing[];
  write: Remark[];
  open: { next?: string | undefined };
}
