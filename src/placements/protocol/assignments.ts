import * as z from "zod";
import type { RecordSearch } from "../../protocol/apply-set.ts";

/** A hub's note that a placement concerns its cluster. */
export const Assignment = z.object({
  /** What `assignmentName` gives. */
  name: z.string(),
  /** Changes whenever the key must run again. */
  stamp: z.number(),
  /** The revision that was due when the hub was last told. */
  revision: z.int().optional(),
  /** The placements that this revision depends on. */
  dependsOn: z.array(z.string()).optional(),
  /** The order to remove the placement's objects. It stays here until it is carried out, even after the placement has gone. */
  remove: z.boolean().optional(),
});
export type Assignment = z.infer<typeof Assignment>;

/** What a hub tells its relays about assignments. */
export const AssignmentNews = z.object({
  /** `set` is the whole list, and replaces what the relay knew. */
  complete: z.boolean().optional(),
  set: z.array(Assignment),
  unset: z.array(z.string()).optional(),
});
export type AssignmentNews = z.infer<typeof AssignmentNews>;

/** Where a relay keeps the records of placements' objects. */
export interface RecordPlace {
  recordNamespace: string;
  recordSearch?: RecordSearch | undefined;
}

/** The `spec` of an object of `ASSIGNMENTS`: the hub's assignment, and what the relay's configuration says about it. */
export interface AssignmentSpec extends Omit<Assignment, "name">, RecordPlace {
  /** Why the relay will refuse every call of this key's runs. */
  refusal?: string | undefined;
}
