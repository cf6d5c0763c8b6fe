import * as z from "zod";
import { FinalizerUse } from "./finalizer-use.ts";
import { Key, RunId } from "./run.ts";

/** The platform answers these for the hub, without waking it. */
export const PING = "ping";
export const PONG = "pong";

/** Why the hub closes a socket. A relay that was `refused` backs off for minutes. */
export const CLOSE = { refused: 4401, silent: 4408, replaced: 4409, malformed: 4400 } as const;

/** What a Reconciler or an administrator wants of the active relay. */
export const Question = z.discriminatedUnion("about", [
  /** An alarm fired. With `uid`, it was only the daily one: deliver the key only if that object is gone. */
  z.object({ about: z.literal("wake"), key: Key, uid: z.string().optional() }),
  z.object({ about: z.literal("trigger"), key: Key }),
  z.object({ about: z.literal("status") }),
  z.object({ about: z.literal("metrics") }),
  z.object({ about: z.literal("finalizers"), uses: z.array(FinalizerUse) }),
  z.object({ about: z.literal("permissions") }),
  /** `kind` may also be a plural or a controller's name. */
  z.object({ about: z.literal("why"), kind: z.string(), namespace: z.string().optional(), name: z.string() }),
]);
export type Question = z.infer<typeof Question>;

/** The first line of a message to the relay. It holds one field; a relay ignores those that it does not know. */
export const FromHub = z.object({
  challenge: z.string().optional(),
  /** With an epoch the relay is the active one. Without, it stands by and claims again after `retryMs`. */
  role: z.object({ epoch: z.int().optional(), retryMs: z.number().optional() }).optional(),
  /** The cluster's record changed. */
  revision: z.number().optional(),
  /** One `Call` frame follows for each. */
  calls: z.object({ id: z.string(), run: RunId }).optional(),
  ask: z.object({ id: z.string(), question: z.unknown() }).optional(),
});
export type FromHub = z.infer<typeof FromHub>;

export const Hello = z.object({
  protocol: z.int(),
  /** Of the challenge. */
  signature: z.string(),
  /** New for each process. */
  instance: z.string().max(128),
  version: z.string().max(64),
  /** The uid of `kube-system`. */
  clusterUid: z.string().max(64),
});
export type Hello = z.infer<typeof Hello>;

export const FromRelay = z.object({
  hello: Hello.optional(),
  claim: z.boolean().optional(),
  /** The relay has no write in flight and is leaving. */
  release: z.boolean().optional(),
  /** The id of the message that the following lines answer. */
  reply: z.string().optional(),
});
export type FromRelay = z.infer<typeof FromRelay>;
