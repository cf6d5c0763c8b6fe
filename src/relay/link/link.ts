import type { Answer } from "../../protocol/batch.ts";
import type { LossCause } from "../../protocol/run.ts";
import type { LinkTiming } from "../../protocol/timing.ts";
import { type Cancel, every } from "../clock.ts";
import { Batches, type BatchesOptions, type Item } from "./batches.ts";
import type { HubListener } from "./connection.ts";
import { Poster } from "./poster.ts";
import { Throttle } from "./throttle.ts";
import { Tunnel, type TunnelOptions } from "./tunnel.ts";

export interface LinkOptions
  extends Pick<HubListener, "busy" | "onCalls" | "onAsk" | "onAssignments">,
    Omit<TunnelOptions, "listener">,
    Pick<BatchesOptions, "origins" | "manifest" | "onManifest"> {
  cluster: string;
  timing: LinkTiming & {
    /** How often an idle relay asks whether the Worker has changed. */
    versionCheck: number;
  };
  /** The relay has a new epoch, or none because it is now a standby. */
  onEpoch(epoch: number | undefined): void;
  /** The relay is connected again, with the epoch that it had. */
  onReconnected(): void;
  /** `open` or `hasRoom` may have become true. */
  onOpen(): void;
}

const OVERLOAD_REST_MS = 500;

/** The way to the Worker: batches go out by POST, and calls come in over the tunnel. It owns the epoch and the lease. */
export class Link {
  readonly #options: LinkOptions;
  readonly #poster: Poster;
  readonly #batches: Batches;
  readonly #tunnel: Tunnel;
  readonly #throttle: Throttle;
  readonly #stopChecking: Cancel;
  #epoch: number | undefined;
  #checkedAt: number;

  constructor(options: LinkOptions) {
    const { uplink, clock, log, onOpen } = options;
    this.#options = options;
    this.#poster = new Poster(uplink, clock, log);
    this.#batches = new Batches({ ...options, poster: this.#poster, workerOrigin: uplink.urlOf("events").origin });
    this.#throttle = new Throttle(clock, () => this.#tunnel.hasBacklog || !this.#batches.open, onOpen);
    const listener: HubListener = {
      ...options,
      onLeased: onOpen,
      onRole: (epoch, fresh) => this.#takeRole(epoch, fresh),
      onRevision: (revision) => this.#batches.noteRevision(revision),
      onCongested: () => this.#throttle.engage(),
    };
    this.#tunnel = new Tunnel({ ...options, listener });
    this.#checkedAt = clock.now();
    this.#stopChecking = every(clock, Math.min(1000, options.timing.versionCheck / 2), () => this.#checkVersionIfDue());
  }

  /** Set while this is the active relay. It is kept while the link is down, since the relay most often still is. */
  get epoch(): number | undefined {
    return this.#epoch;
  }

  /** The hub has given this relay a role. */
  get connected(): boolean {
    return this.#tunnel.connected;
  }

  /** Whether work that is sent now can be expected to get through. */
  get open(): boolean {
    return this.#batches.open && this.leased();
  }

  /** Whether one more run may start, as far as the capacity of the link and the hub goes. */
  get hasRoom(): boolean {
    return this.#throttle.hasRoom;
  }

  get problems(): { tunnel: string | undefined; batches: string | undefined } {
    return { tunnel: this.#tunnel.problem, batches: this.#batches.problem };
  }

  /** Whether this is the active relay, and the hub has been heard from too recently to have promoted another. */
  leased(): boolean {
    return this.#tunnel.leased();
  }

  /** Never rejects. An item that was not answered gets a `lost` acknowledgement. */
  send(item: Item): Promise<Answer> {
    return this.#batches.send(item);
  }

  noteRunStarted(): void {
    this.#throttle.noteRunStarted();
  }

  /** Acts on the `fault` of a lost run that began at `startedAt`. */
  noteFault(fault: LossCause | undefined, startedAt: number): void {
    if (fault === "away") this.#tunnel.reconnectIfStale(startedAt);
    if (fault !== "overloaded" && fault !== "busy") return;
    this.#batches.backOff(OVERLOAD_REST_MS * (1 + this.#options.clock.random()));
    this.#throttle.engage();
  }

  /** With `release`, tells the hub that the standby need not wait. */
  async close(release: boolean): Promise<void> {
    this.#stopChecking();
    this.#throttle.close();
    await this.#tunnel.close(release);
    this.#batches.close();
    await this.#poster.close();
  }

  #takeRole(epoch: number | undefined, fresh: boolean): void {
    const { log, cluster, onEpoch, onReconnected, onOpen } = this.#options;
    const changed = epoch !== this.#epoch;
    if (!changed && !fresh) return;
    log("info", epoch === undefined ? "connected, and standing by" : "connected, and active", { cluster, epoch });
    this.#epoch = epoch;
    if (changed) onEpoch(epoch);
    else if (epoch !== undefined) onReconnected();
    // Whatever ended the last tunnel may have ended the idle connections too, without a word.
    if (fresh) this.#poster.dropIdleConnections();
    this.#batches.resume();
    onOpen();
  }

  /** Each check is a billed request, so a standby makes none until it takes over. */
  #checkVersionIfDue(): void {
    const { clock, timing } = this.#options;
    if (this.#epoch === undefined || !this.connected) return;
    if (clock.now() - Math.max(this.#checkedAt, this.#batches.answeredAt) < timing.versionCheck) return;
    this.#checkedAt = clock.now();
    this.#batches.check();
  }
}
