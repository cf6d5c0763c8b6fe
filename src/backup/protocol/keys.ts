import * as z from "zod";

export const KEYS_PER_PAGE = 2000;

/** A relay's answer to the question which of its cluster's keys may have something stored. */
export const KeyListing = z.object({
  /** In order, each as `controller/namespace/name`. A full page means that more may follow. */
  keys: z.array(z.string()).max(KEYS_PER_PAGE),
  /** Why it cannot name them all. */
  gaps: z.array(z.string()),
  /** It is worth asking again in a moment. */
  listing: z.boolean(),
});
export type KeyListing = z.infer<typeof KeyListing>;
