import * as z from "zod";
import { Requirements } from "./query.ts";

/** What a named token can be allowed to do. Every token may `read` within its clusters. */
export const ACTIONS = ["read", "query", "pause", "reconcile", "configure", "enrol", "place", "deploy"] as const;
export type Action = (typeof ACTIONS)[number];

/** A named token, as Fleet stores it and `outrigger token list` shows it. It holds no secret. */
export const NamedToken = z.object({
  name: z.string(),
  /** Tells this token from an earlier one of the same name. */
  generation: z.int(),
  /** Plain strings, so that a token which a later release made still opens. */
  actions: z.array(z.string()),
  /** The labels that a cluster must have. Without this and `ids`, the token covers the whole fleet. */
  clusters: Requirements.optional(),
  ids: z.array(z.string()).optional(),
  createdAt: z.number(),
  expiresAt: z.number().optional(),
});
export type NamedToken = z.infer<typeof NamedToken>;

/** One request that could change something. */
export const AuditEntry = z.object({
  /** Counts up from 1. For a token that is limited to some clusters, it counts only their entries. */
  id: z.int(),
  at: z.number(),
  /** The name of a named token, or `admin`. */
  token: z.string(),
  /** The command that does the same, such as `pause` or `cluster set`. */
  action: z.string(),
  cluster: z.string().optional(),
  detail: z.string().optional(),
  reason: z.string().optional(),
  /** The HTTP status of the answer. It is absent while the request runs, and if the request was cut short. */
  status: z.int().optional(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;
