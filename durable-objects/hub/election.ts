import * as z from "zod";
import { deepEqual } from "../../src/kube/object.ts";
import type { Relays } from "../../src/protocol/cluster.ts";
import { type LinkTiming, TIMING } from "../../src/protocol/timing.ts";
import { CLOSE } from "../../src/protocol/tunnel.ts";
import { Versions } from "../../src/protocol/versions.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";
import type { RelaySocket, RelaySockets } from "./sockets.ts";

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
 * lets a link flap without a new epoch, which would enqueue every object again.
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

const Absence = z.object({ since: z.number() });
const TurnedAway = z.object({ relay: Versions });

/** Picks the active relay. While there is none, it stores since when, and the version of any relay that was refused. */
export class Election {
  readonly #kv: SyncKvStorage;
  readonly #sockets: RelaySockets;
  readonly #timing: LinkTiming;
  #holder: Holder | undefined;

  constructor(kv: SyncKvStorage, sockets: RelaySockets, timing: LinkTiming) {
    this.#kv = kv;
    this.#sockets = sockets;
    this.#timing = timing;
    this.#holder = Holder.optional().parse(kv.get("holder"));
    // A restart of the hub drops sockets without a word.
    this.noteIfAbsent();
  }

  get active(): RelaySocket | undefined {
    return this.#sockets.of(this.#holder?.instance);
  }

  /** Whether the active relay has been heard from lately. A standby sends no heartbeats, so its promotion counts too. */
  get isPresent(): boolean {
    const { active } = this;
    const heardAt = active ? Math.max(this.#sockets.heardAt(active), this.#holder?.epoch ?? 0) : 0;
    return Date.now() - heardAt < this.#timing.silence;
  }

  describe(): Relays {
    const { active } = this;
    const relays = this.#sockets.all().flatMap((one) => {
      const { socket, relay, generation, connectedAt } = one;
      const heardAt = this.#sockets.heardAt(one);
      return relay ? [{ ...relay, generation, active: socket === active?.socket, connectedAt, heardAt }] : [];
    });
    if (active) return { relays };
    const awaySince = Absence.optional().parse(this.#kv.get("away"))?.since;
    return { relays, awaySince, turnedAway: this.#turnedAway() };
  }

  /** Tells a relay its role, and gives whether it is the active one. */
  claim(claimant: RelaySocket, instance: string): boolean {
    const { active } = this;
    const heardAt = active && this.#sockets.heardAt(active);
    const { holder, role } = decideClaim(this.#holder, instance, heardAt, Date.now(), this.#timing);
    const deposed = holder.lostAt !== undefined || holder.instance !== active?.relay?.instance;
    if (active && deposed) this.#sockets.close(active, CLOSE.silent, "no heartbeat");
    this.#store(holder);
    const won = "epoch" in role;
    if (won) for (const row of ["away", "turned-away"]) this.#kv.delete(row);
    else this.noteIfAbsent();
    this.#sockets.tell([claimant], { role });
    return won;
  }

  /** The active relay has no write in flight and is leaving, so its successor need not wait. */
  release(leaving: RelaySocket): void {
    if (!this.#holder || this.#holder.instance !== leaving.relay?.instance) return;
    this.#store({ epoch: this.#holder.epoch });
    this.#sockets.close(leaving, 1000, "released");
    this.noteClosed();
  }

  noteClosed(): void {
    if (this.active) return;
    this.noteIfAbsent();
    // A standby's claim starts the wait for the holder, so prompt one now.
    this.#sockets.tell(this.#sockets.greeted(), { role: { retryMs: 0 } });
  }

  noteIfAbsent(): void {
    if (this.#holder && !this.active && !this.#kv.get("away"))
      this.#kv.put("away", { version: STORAGE_FORMAT, since: Date.now() });
  }

  /** Notes a relay that speaks another protocol, for `status`. While another relay is active, that does not matter. */
  noteTurnedAway(relay: Versions): void {
    if (!this.active && !deepEqual(relay, this.#turnedAway()))
      this.#kv.put("turned-away", { version: STORAGE_FORMAT, relay });
  }

  /** The hub's storage is being deleted. */
  reset(): void {
    this.#holder = undefined;
  }

  #turnedAway(): Versions | undefined {
    return TurnedAway.optional().parse(this.#kv.get("turned-away"))?.relay;
  }

  #store(holder: Holder): void {
    if (!deepEqual(holder, this.#holder)) this.#kv.put("holder", { version: STORAGE_FORMAT, ...holder });
    this.#holder = holder;
  }
}
