import * as z from "zod";

/**
 * Stands in for a run, on the calls with which the Worker tries a placement out in a cluster. The relay sends each of
 * its writes as a dry run, so it needs no key and no fence, and leaves nothing behind.
 */
export const Rehearsal = z.object({
  id: z.string().max(64),
  /** What `assignmentName` gives. The relay judges consent by it. */
  assignment: z.string().max(200),
});
export type Rehearsal = z.infer<typeof Rehearsal>;
