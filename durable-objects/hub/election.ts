import * as z from "zod";
import { type LinkTiming, TIMING } from "../../src/protocol/timing.ts";

/** Which relay is the active one. The hub stores this. */
export const Holder = z.object({
  epoch: z.int(),
  /** Absent once it has handed over. */
  instance: z.string().optional(),
  /** When its socket was found to be gone. */
  lostAt: z.number().optional(),
});
export type Holder = z.infer<typeof Holder>;

export interface ClaimDecision {
  holder: Holder;
  role: { epoch: number } | { retryMs: number };
}

/**
 * Answers a relay that wants to be the active one. The holder is the relay that is active now. `heardAt` is the time of
 * its last heartbeat, or `undefined` if it has no socket.
 *
 * A holder that lost its socket keeps its place for one lease. That is as long as it may still forward writes, and it
 * lets a link flap without a new epoch, which would offer every object again.
 */
export function decideClaim(
  holder: Holder | undefined,
  claimant: string,
  heardAt: number | undefined,
  now: number,
  { lease, silence }: LinkTiming = TIMING,
): ClaimDecision {
  if (holder?.instance === claimant)
    return { holder: { epoch: holder.epoch, instance: claimant }, role: { epoch: holder.epoch } };
  if (holder?.instance !== undefined) {
    // A standby sends no heartbeats, so its silence counts only from its promotion, whose time is its epoch.
    const silentMs = heardAt === undefined ? Infinity : Math.max(0, now - Math.max(heardAt, holder.epoch));
    if (silentMs < silence) return { holder, role: { retryMs: silence - silentMs } };
    const lostAt = holder.lostAt ?? now;
    if (now - lostAt < lease) return { holder: { ...holder, lostAt }, role: { retryMs: lostAt + lease - now } };
  }
  // The time keeps epochs rising when a cluster is removed and enrolled again, while its keys still hold older ones.
  const epoch = Math.max((holder?.epoch ?? 0) + 1, now);
  return { holder: { epoch, instance: claimant }, role: { epoch } };
}
