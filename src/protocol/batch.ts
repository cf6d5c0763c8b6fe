import * as z from "zod";
import { Manifest } from "./manifest.ts";
import { Ack, Delivery } from "./run.ts";

/** Other types are buffered on the way, and one slow key would hold up its batch. */
export const STREAM_TYPE = "application/x-ndjson";
/** `no-transform` keeps the stream from being compressed, which would buffer it. */
export const STREAM_HEADERS = { "content-type": STREAM_TYPE, "cache-control": "no-store, no-transform" };

/** The longest that a stream of acknowledgements is silent. Some proxies close a connection after 8 s of silence. */
export const KEEPALIVE_MS = 4000;

/** The first frame of a batch. If its code and revision are not the Worker's, the answer is the manifest and nothing runs. */
export const BatchHead = z.object({
  protocol: z.int(),
  code: z.string().optional(),
  revision: z.number().optional(),
  /** The origins that the relay calls on a controller's behalf. */
  origins: z.array(z.string()),
});
export type BatchHead = z.infer<typeof BatchHead>;

/** Its body is the object and, for an update, the old object. */
export const Mapping = z.object({
  controller: z.string(),
  source: z.int(),
  event: z.enum(["create", "update", "delete"]),
});
export type Mapping = z.infer<typeof Mapping>;

export const Mapped = z.object({
  pass: z.boolean(),
  keys: z.array(z.object({ namespace: z.string().optional(), name: z.string() })).optional(),
  error: z.string().optional(),
});
export type Mapped = z.infer<typeof Mapped>;

/** Each later frame. It has one of the two. */
export const BatchItem = z.object({ delivery: Delivery.optional(), mapping: Mapping.optional() });
export type BatchItem = z.infer<typeof BatchItem>;

/** One line of the response. `item` is a position in the batch. */
export const Answer = z.object({
  item: z.int().optional(),
  ack: Ack.optional(),
  mapped: Mapped.optional(),
  manifest: Manifest.optional(),
});
export type Answer = z.infer<typeof Answer>;
