import type { Socket } from "node:net";
import { text as readText } from "node:stream/consumers";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import { WebSocket } from "ws";
import type { AssignmentNews } from "../../placements/protocol/assignments.ts";
import type { Rehearsal } from "../../placements/protocol/rehearsal.ts";
import { cut, decodeFrame, encodeFrame } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RunId } from "../../protocol/run.ts";
import type { LinkTiming } from "../../protocol/timing.ts";
import { CLOSE, FromHub, type FromRelay, type Hello, PING, PONG } from "../../protocol/tunnel.ts";
import { Mismatch, mismatchOf, OWN_VERSIONS } from "../../protocol/versions.ts";
import { type Cancel, type Clock, every } from "../clock.ts";
import { Outbox, type TunnelReply } from "./outbox.ts";
import { Rejection } from "./rejection.ts";
import {
  isLeased,
  type Moment,
  stepTunnel,
  type TunnelAction,
  type TunnelEvent,
  type TunnelState,
} from "./tunnel-state.ts";
import type { Uplink } from "./uplink.ts";

/** What the rest of the relay does with the hub's messages. */
export interface HubListener {
  /** Whether runs are in flight, so that silence from the hub's code deserves a probe. */
  busy(): boolean;
  /** `epoch` is absent for a standby. `fresh` says that the socket is new. */
  onRole(epoch: number | undefined, fresh: boolean): void;
  onLeased(): void;
  onCongested(): void;
  onRevision(revision: number): void;
  onAssignments(news: AssignmentNews): void;
  onCalls(run: RunId | Rehearsal, text: string): Promise<TunnelReply>;
  onAsk(question: unknown): Promise<string>;
}

export interface ConnectionOptions {
  uplink: Uplink;
  clock: Clock;
  timing: LinkTiming;
  headers: Record<string, string>;
  hello(nonce: string): Promise<Hello>;
  listener: HubListener;
}

const HANDSHAKE_MS = 10_000;

/** One WebSocket to the hub. `stepTunnel` decides what to do on it, and this class does that. */
export class Connection {
  /** Resolves with the reason why the connection ended. */
  readonly ended: Promise<unknown>;
  readonly #options: ConnectionOptions;
  readonly #socket: WebSocket;
  readonly #outbox: Outbox;
  #state: TunnelState = { is: "down" };
  #connectedAt: number | undefined;
  #cancelClaim: Cancel | undefined;
  #reason: unknown;
  #tcp: Socket | undefined;
  /** How many bytes had come when the state last took note of any. */
  #bytesNoted = 0;

  constructor(options: ConnectionOptions) {
    const { clock, timing, listener } = options;
    this.#options = options;
    this.#socket = dial(options);
    this.#outbox = new Outbox({
      clock,
      send: (message) => this.#send(message),
      ping: () => this.#step({ type: "ping-wanted" }),
      onCongested: listener.onCongested,
    });

    const stopHeartbeat = every(clock, timing.heartbeat, () => {
      // Part of a message counts as a sign of life, since on a thin link a whole one can take a long time.
      this.#step({ type: "tick", receiving: this.#noteBytes(), busy: listener.busy() });
    });
    this.#socket
      .on("upgrade", (response) => {
        this.#tcp = response.socket;
      })
      .on("open", () => this.#step({ type: "opened" }))
      .on("message", (data) => this.#receive(data.toString()).catch((error: unknown) => this.drop(error)))
      .on("error", (error) => this.drop(error))
      .on("unexpected-response", async (_request, response) => {
        const body = await readText(response).catch(() => "");
        this.drop(new Rejection(response.statusCode ?? 0, body, response.headers));
      });
    this.ended = new Promise((resolve) => {
      this.#socket.on("close", (code, text) => {
        stopHeartbeat();
        this.#cancelClaim?.();
        this.#step({ type: "closed" });
        if (this.#reason instanceof Mismatch) resolve(this.#reason);
        else if (code === CLOSE.refused) resolve(new Rejection(401, JSON.stringify({ error: text.toString() })));
        else resolve(this.#reason ?? new Error(`it closed with ${code} ${text}`.trim()));
      });
    });
  }

  /** Whether the hub has given this relay a role, and the socket is still open. */
  get connected(): boolean {
    return this.#state.is === "standby" || this.#state.is === "active";
  }

  /** When the hub first gave a role on this socket, if it ever did. */
  get connectedAt(): number | undefined {
    return this.#connectedAt;
  }

  get hasBacklog(): boolean {
    return this.connected && this.#outbox.hasBacklog;
  }

  leased(): boolean {
    return isLeased(this.#state, this.#now(), this.#options.timing);
  }

  drop(why: unknown): void {
    this.#reason ??= why;
    // The socket reports its end later, and no run may start on it meanwhile.
    this.#step({ type: "closed" });
    this.#socket.terminate();
  }

  /** Tells the hub that the standby need not wait, and closes. */
  leave(): void {
    this.#cancelClaim?.();
    if (this.#state.is === "active") this.#tell({ release: true });
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.close(1000);
    else this.#socket.terminate();
  }

  async #receive(text: string): Promise<void> {
    const { listener } = this.#options;
    this.#noteBytes();
    if (text === PONG) {
      this.#step({ type: "pong" });
      return this.#outbox.notePong();
    }
    const [first, rest] = cut(text, "\n");
    const { challenge, worker, role, revision, calls, ask, placements } = decodeFrame(FromHub, first).head;
    const mismatch = challenge === undefined ? undefined : mismatchOf("relay", OWN_VERSIONS, worker);
    if (mismatch) this.#reason = mismatch;
    // The hello is still sent, so that `status` can name this relay, and the hub then closes the socket. But a hub that
    // states no protocol does not check the hello either, and could make this relay the active one.
    if (mismatch && !worker) return this.drop(mismatch);
    if (revision !== undefined) listener.onRevision(revision);
    if (placements) listener.onAssignments(placements);
    if (challenge !== undefined) this.#step({ type: "challenged", nonce: challenge });
    else this.#step(role ? { type: "role", ...role } : { type: "message" });
    if (calls) this.#outbox.sentTexts.noteHubTexts(calls.texts);
    if (calls) this.#outbox.reply(calls.id, await listener.onCalls(calls.run, rest));
    if (ask) this.#outbox.reply(ask.id, { text: await listener.onAsk(ask.question), rank: 0 });
  }

  /** Gives whether any bytes have come since the last call. */
  #noteBytes(): boolean {
    const before = this.#bytesNoted;
    this.#bytesNoted = this.#tcp?.bytesRead ?? 0;
    return this.#bytesNoted > before;
  }

  #step(event: TunnelEvent): void {
    const { timing, listener } = this.#options;
    const now = this.#now();
    const hadLease = isLeased(this.#state, now, timing);
    const { state, actions } = stepTunnel(this.#state, event, now, timing);
    this.#state = state;
    for (const action of actions) this.#perform(action);
    if (!hadLease && isLeased(state, now, timing)) listener.onLeased();
  }

  #perform(action: TunnelAction): void {
    const { clock, hello, listener } = this.#options;
    switch (action.do) {
      case "hello":
        hello(action.nonce).then(
          (signed) => this.#tell({ hello: signed }),
          (error: unknown) => this.drop(error),
        );
        break;
      case "claim":
        this.#tell({ claim: true });
        break;
      case "claim-later":
        this.#cancelClaim?.();
        this.#cancelClaim = clock.after(action.ms, () => this.#step({ type: "claim-due" }));
        break;
      case "ping":
        this.#send(PING);
        this.#outbox.notePing();
        break;
      case "announce":
        this.#connectedAt ??= clock.now();
        listener.onRole(action.epoch, action.fresh);
        break;
      case "drop":
        this.drop(new Error(action.why));
    }
  }

  #tell(message: FromRelay): void {
    this.#send(encodeFrame(message));
  }

  #send(message: string): void {
    // A failure to send also closes the socket, which is where it is handled.
    this.#socket.send(message, () => {});
  }

  #now(): Moment {
    const { clock } = this.#options;
    return { monotonic: clock.now(), wall: clock.wall() };
  }
}

function dial({ uplink: { urlOf, ca, proxy }, headers }: ConnectionOptions): WebSocket {
  const url = urlOf("tunnel");
  const ProxyAgent = url.protocol === "https:" ? HttpsProxyAgent : HttpProxyAgent;
  return new WebSocket(url, {
    headers,
    ca,
    agent: proxy ? new ProxyAgent({ proxy, proxyRequestOptions: { ca } }) : undefined,
    handshakeTimeout: HANDSHAKE_MS,
    maxPayload: LIMITS.messageBytes,
    perMessageDeflate: false,
  });
}
