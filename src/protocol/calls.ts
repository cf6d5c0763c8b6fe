import * as z from "zod";
import { Query, ResourceRef } from "./query.ts";

export const ReadCall = z.object({
  op: z.literal("read"),
  query: Query,
  live: z.boolean().optional(),
  /** Keep every entry of `managedFields`. */
  whole: z.boolean().optional(),
  subresource: z.string().optional(),
  /** From the previous page. */
  cursor: z.int().optional(),
});
export type ReadCall = z.infer<typeof ReadCall>;

/** Its body goes to the API server unchanged. */
export const WriteCall = z.object({
  op: z.literal("write"),
  verb: z.enum(["create", "update", "merge", "json", "strategic", "apply", "delete"]),
  resource: ResourceRef,
  namespace: z.string().optional(),
  name: z.string().optional(),
  subresource: z.string().optional(),
  fieldManager: z.string().max(128),
  metadataOnly: z.boolean().optional(),
  /** The body names a resourceVersion or makes a new object, so its echo holds nobody else's change. */
  conditional: z.boolean().optional(),
  /** For an ordered group: this write's number, and that of the write which must succeed first. */
  id: z.int().optional(),
  after: z.int().optional(),
});
export type WriteCall = z.infer<typeof WriteCall>;

/** Its body, and the reply's, is base64. */
export const FetchCall = z.object({
  op: z.literal("fetch"),
  url: z.string(),
  method: z.string(),
  headers: z.array(z.tuple([z.string(), z.string()])),
  ca: z.string().optional(),
  safe: z.boolean(),
});
export type FetchCall = z.infer<typeof FetchCall>;

/** What a run asks of the relay. `confirm` only asks whether the run is still its key's current one. */
export const Call = z.discriminatedUnion("op", [
  ReadCall,
  WriteCall,
  FetchCall,
  z.object({ op: z.literal("confirm") }),
]);
export type Call = z.infer<typeof Call>;

export const Reply = z.object({
  error: z
    .object({ code: z.number(), reason: z.string(), message: z.string(), retryAfterMs: z.number().optional() })
    .optional(),
  /** The relay refused the run itself: it is not current, or the relay is not sure that it is still the active one. */
  fenced: z.boolean().optional(),
  cursor: z.int().optional(),
  status: z.int().optional(),
  headers: z.array(z.tuple([z.string(), z.string()])).optional(),
});
export type Reply = z.infer<typeof Reply>;

/** The reason given to a write whose `after` failed. */
export const SKIPPED = "Skipped";

/** What the hub gives back for a message: the relay's reply, or why there is none. */
export type Passed = { text: string } | { failure: "away" | "busy" | "unanswered" };
