import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import { messageOf } from "../../src/kube/errors.ts";
import { deepEqual } from "../../src/kube/object.ts";
import type { Presence } from "../../src/placements/model/members.ts";
import type { Terms } from "../../src/placements/model/terms.ts";
import type { AssignmentNews } from "../../src/placements/protocol/assignments.ts";
import type { Passed } from "../../src/protocol/calls.ts";
import { acceptsGeneration, ClusterRecord, type RelayView } from "../../src/protocol/cluster.ts";
import type { FailingKey } from "../../src/protocol/evidence.ts";
import { cut, decodeFrame, encodeFrame } from "../../src/protocol/frames.ts";
import type { Key, RunId } from "../../src/protocol/run.ts";
import {
  deriveCredential,
  GENERATION_HEADER,
  parseCredential,
  sameSecret,
  signChallenge,
} from "../../src/protocol/signing.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import { CLOSE, type FromHub, FromRelay, type Hello, PING, PONG, type Question } from "../../src/protocol/tunnel.ts";
import { Assignments, type HubOrder } from "../placement/assignments.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";
import { decideClaim, Holder } from "./election.ts";
import { createExchanges } from "./exchanges.ts";
import { FailingKeys } from "./failing-keys.ts";
import { keptTextsOf } from "./kept-texts.ts";

type HubBindings = TimingBinding & { OUTRIGGER_SECRET: string };

/** What a socket carries through hibernation. */
const Attachment = z.object({
  version: z.int(),
  nonce: z.string(),
  generation: z.int(),
  connectedAt: z.number(),
  /** Set once it has met the challenge. */
  relay: z.object({ instance: z.string(), version: z.string() }).optional(),
  /** Whether that relay understands placements. Absent if the code that greeted it did not know of them. */
  placements: z.boolean().optional(),
});
type Attachment = z.infer<typeof Attachment>;

const Absence = z.object({ since: z.number() });

/** Room for two replicas, a rolling update, and sockets that are half closed. */
const MAX_SOCKETS = 16;
/** The rest go without their error, so that the message does not hold up heartbeats on a thin link. */
const ERRORS_HANDED_OVER = 200;

/** One for each cluster. It holds the cluster's record, picks its active relay, and passes messages to that one. */
export class ClusterHub extends DurableObject<HubBindings> {
  readonly #timing = timingOf(this.env);
  readonly #exchanges = createExchanges();
  /** On a thin link a heartbeat can wait behind other messages, so each of those counts as a sign of life too. */
  readonly #lastMessageAt = new WeakMap<WebSocket, number>();
  readonly #failing = new FailingKeys(this.ctx.storage.kv);
  readonly #assignments = new Assignments(this.ctx.storage.kv);
  #record = ClusterRecord.optional().parse(this.ctx.storage.kv.get("cluster"));
  #holder = Holder.optional().parse(this.ctx.storage.kv.get("holder"));

  constructor(ctx: DurableObjectState, env: HubBindings) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
  }

  describe(): { record: ClusterRecord; relays: RelayView[]; awaySince?: number | undefined } | undefined {
    const relays = this.#sockets().flatMap(({ socket, relay, generation, connectedAt }) => {
      const active = relay?.instance === this.#holder?.instance;
      return relay ? [{ ...relay, generation, active, connectedAt, heardAt: this.#heardAt(socket, connectedAt) }] : [];
    });
    return this.#record && { record: this.#record, relays, awaySince: this.#noteAbsence() };
  }

  /**
   * Since when the cluster has had no active relay, if it has none and once had. A restart of the hub drops sockets
   * without a word, and then this is the time of the first look.
   */
  #noteAbsence(): number | undefined {
    if (!this.#holder || this.#active()) return undefined;
    const stored = Absence.optional().parse(this.ctx.storage.kv.get("away"));
    if (stored) return stored.since;
    this.ctx.storage.kv.put("away", { version: STORAGE_FORMAT, since: Date.now() });
    return Date.now();
  }

  /** Stores the record unless it has changed since `basedOn`, its revision then, or 0 for a new cluster. */
  async put(next: Omit<ClusterRecord, "revision">, basedOn: number): Promise<ClusterRecord | undefined> {
    if (basedOn !== (this.#record?.revision ?? 0)) return undefined;
    const record = ClusterRecord.parse({ ...next, revision: basedOn === 0 ? Date.now() : basedOn + 1 });
    const rebound = this.#record?.uid !== undefined && this.#record.uid !== record.uid;
    this.#record = record;
    this.ctx.storage.kv.put("cluster", { version: STORAGE_FORMAT, ...record });
    for (const { socket } of rebound ? this.#sockets() : [])
      this.#close(socket, CLOSE.refused, "the cluster was rebound");
    this.#closeRevoked();
    this.#tell(this.#sockets(), { revision: record.revision });
    await this.#armForNextEnd(record);
    return record;
  }

  async remove(): Promise<void> {
    this.#record = undefined;
    this.#holder = undefined;
    this.#closeRevoked();
    this.#failing.reset();
    await this.ctx.storage.deleteAll();
  }

  noteFailing(key: Key, error: string): void {
    if (this.#record) this.#failing.add(key, error);
  }

  noteRecovered(key: Key): void {
    this.#failing.remove(key);
  }

  failingKeys(): FailingKey[] {
    return this.#failing.list();
  }

  /** The overlap of a rotation has ended, or a pause has. */
  override async alarm(): Promise<void> {
    this.#closeRevoked();
    const record = this.#record;
    if (!record) return;
    const paused = record.paused.filter(({ until }) => until === undefined || until > Date.now());
    if (paused.length < record.paused.length) await this.put({ ...record, paused }, record.revision);
    else await this.#armForNextEnd(record);
  }

  async #armForNextEnd({ previous, paused }: ClusterRecord): Promise<void> {
    const ends = paused.flatMap(({ until }) => until ?? []);
    if (previous && previous.until > Date.now()) ends.push(previous.until);
    if (ends.length > 0) await this.ctx.storage.setAlarm(Math.min(...ends));
  }

  /**
   * Notes that a placement concerns this cluster, and says whether a relay is there to act on it. With `mustRun` its key
   * runs now. It also runs when a relay that was away returns, which is how the placement hears of that.
   */
  assign(order: HubOrder, mustRun: boolean): Presence {
    if (!this.#record) return "away";
    for (const { socket, relay, placements } of this.#sockets()) {
      if (relay && placements === undefined) this.#close(socket, CLOSE.replaced, "the hub has been upgraded");
    }
    const active = this.#active();
    // A standby sends no heartbeats, so its silence counts only from its promotion, whose time is its epoch.
    const heardAt = active ? Math.max(this.#heardAt(active.socket, active.connectedAt), this.#holder?.epoch ?? 0) : 0;
    const away = Date.now() - heardAt >= this.#timing.silence;
    if (mustRun || away || !this.#assignments.find(order.name))
      this.#announce({ set: [this.#assignments.renew(order)] });
    return away ? "away" : active?.placements ? "connected" : "outdated";
  }

  /** The cluster has carried out an order to remove a placement. */
  unassign(name: string, stamp: number): void {
    if (this.#assignments.delete(name, stamp)) this.#announce({ set: [], unset: [name] });
  }

  pendingRemoval(name: string): Terms | undefined {
    return this.#assignments.removalOf(name);
  }

  cancelRemoval(name: string, stamp: number): void {
    const renewed = this.#assignments.cancelRemoval(name, stamp);
    if (renewed) this.#announce({ set: [renewed] });
  }

  #announce(placements: AssignmentNews): void {
    this.#tell(
      this.#sockets().filter((one) => one.placements),
      { placements },
    );
  }

  /** Passes on the calls of a run. Never retried: a write may have happened. */
  async call(run: RunId, calls: string): Promise<Passed> {
    const kept = keptTextsOf(this.ctx.id.toString());
    const message = (id: string): string =>
      encodeFrame({ calls: { id, run, texts: kept.id } } satisfies FromHub) + calls;
    const passed = await this.#exchange(message, this.#timing.call);
    if ("failure" in passed) return passed;
    const text = kept.expand(passed.text);
    return text === undefined ? { failure: "unanswered" } : { text };
  }

  async ask(question: Question, timeoutMs: number = this.#timing.call): Promise<Passed | { failure: "removed" }> {
    if (!this.#record) return { failure: "removed" };
    return this.#exchange((id) => encodeFrame({ ask: { id, question } } satisfies FromHub), timeoutMs);
  }

  /** The Worker has checked the request's signature. That could be a replay, hence the challenge. */
  override fetch(request: Request): Response {
    const generation = Number(request.headers.get(GENERATION_HEADER));
    if (!this.#accepts(generation))
      return Response.json({ error: "this credential has been revoked" }, { status: 401 });
    const sockets = this.#sockets();
    if (sockets.length >= MAX_SOCKETS) {
      const [idle] = sockets.filter(({ relay }) => !relay || relay.instance !== this.#holder?.instance).sort(byNeed);
      if (idle) this.#close(idle.socket, CLOSE.replaced, "too many relays");
    }
    const { 0: client, 1: socket } = new WebSocketPair();
    this.ctx.acceptWebSocket(socket);
    const nonce = crypto.randomUUID();
    socket.serializeAttachment({
      version: STORAGE_FORMAT,
      nonce,
      generation,
      connectedAt: Date.now(),
    } satisfies Attachment);
    this.#tell([{ socket }], { challenge: nonce, takesParts: true });
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    try {
      const [first, rest] = cut(typeof message === "string" ? message : "", "\n");
      const { hello, claim, release, reply, part } = decodeFrame(FromRelay, first).head;
      this.#lastMessageAt.set(socket, Date.now());
      if (part !== undefined) return this.#exchanges.answerInPart(socket, part, rest);
      if (reply !== undefined) return this.#exchanges.answer(socket, reply, rest);
      if (socket.readyState !== WebSocket.OPEN) return;
      const attachment = Attachment.parse(socket.deserializeAttachment());
      if (!attachment.relay) {
        if (hello) return await this.#greet(socket, attachment, hello);
        return this.#close(socket, CLOSE.refused, "the challenge was not answered");
      }
      if (claim) this.#claim(socket, attachment.relay.instance);
      if (release && this.#holder?.instance === attachment.relay.instance) {
        this.#setHolder({ epoch: this.#holder.epoch });
        this.#close(socket, 1000, "released");
        this.#tell(
          this.#sockets().filter(({ relay }) => relay),
          { role: { retryMs: 0 } },
        );
      }
    } catch (error) {
      this.#close(socket, CLOSE.malformed, messageOf(error));
    }
  }

  override webSocketClose(socket: WebSocket): void {
    this.#close(socket, 1000, "closed");
    this.#noteAbsence();
    // A standby's claim starts the wait for the holder, so prompt one now.
    if (!this.#active())
      this.#tell(
        this.#sockets().filter(({ relay }) => relay),
        { role: { retryMs: 0 } },
      );
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket);
  }

  async #greet(socket: WebSocket, attachment: Attachment, hello: Hello): Promise<void> {
    const text = await deriveCredential(this.env.OUTRIGGER_SECRET, this.#record?.id ?? "", attachment.generation);
    const expected = await signChallenge(await parseCredential(text), attachment.nonce);
    const record = this.#record;
    if (!record || !sameSecret(hello.signature, expected) || !this.#accepts(attachment.generation)) {
      return this.#close(socket, CLOSE.refused, "the challenge was not met");
    }
    if (record.uid !== undefined && record.uid !== hello.clusterUid) {
      return this.#close(
        socket,
        CLOSE.refused,
        "this credential belongs to another cluster; if it was rebuilt, run `outrigger cluster rebind`",
      );
    }
    const { instance, version } = hello;
    for (const other of this.#sockets()) {
      if (other.relay?.instance === instance) this.#close(other.socket, CLOSE.replaced, "it connected again");
    }
    const placements = hello.placements === true;
    socket.serializeAttachment({ ...attachment, relay: { instance, version }, placements } satisfies Attachment);
    if (placements) this.#tell([{ socket }], { placements: { complete: true, set: this.#assignments.list() } });
    if (record.uid === undefined) await this.put({ ...record, uid: hello.clusterUid }, record.revision);
    else this.#tell([{ socket }], { revision: record.revision });
    this.#claim(socket, instance);
  }

  #claim(socket: WebSocket, instance: string): void {
    const active = this.#active();
    const heardAt = active && this.#heardAt(active.socket, active.connectedAt);
    const { holder, role } = decideClaim(this.#holder, instance, heardAt, Date.now(), this.#timing);
    const deposed = holder.lostAt !== undefined || holder.instance !== active?.relay?.instance;
    if (active && deposed) this.#close(active.socket, CLOSE.silent, "no heartbeat");
    this.#setHolder(holder);
    if ("epoch" in role) this.ctx.storage.kv.delete("away");
    this.#tell([{ socket }], { role });
    if ("epoch" in role) this.#handOverFailures();
  }

  /** Tells a relay that has just been promoted which keys are failing, since a pause may keep it from finding out. */
  #handOverFailures(): void {
    const keys = this.#failing.list().map(({ error, ...key }, i) => (i < ERRORS_HANDED_OVER ? { ...key, error } : key));
    if (keys.length > 0) void this.ask({ about: "failing", keys });
  }

  #setHolder(holder: Holder): void {
    if (!deepEqual(holder, this.#holder)) this.ctx.storage.kv.put("holder", { version: STORAGE_FORMAT, ...holder });
    this.#holder = holder;
  }

  #exchange(message: (id: string) => string, timeoutMs: number): Promise<Passed> | Passed {
    const active = this.#active();
    return active ? this.#exchanges.open(active.socket, message, timeoutMs) : { failure: "away" };
  }

  #accepts(generation: number): boolean {
    return this.#record !== undefined && acceptsGeneration(this.#record, generation, Date.now());
  }

  #closeRevoked(): void {
    for (const { socket, generation } of this.#sockets()) {
      if (!this.#accepts(generation)) this.#close(socket, CLOSE.refused, "this credential has been revoked");
    }
  }

  #sockets(): (Attachment & { socket: WebSocket })[] {
    const open = this.ctx.getWebSockets().filter(({ readyState }) => readyState === WebSocket.OPEN);
    return open.map((socket) => ({ ...Attachment.parse(socket.deserializeAttachment()), socket }));
  }

  #active(): (Attachment & { socket: WebSocket }) | undefined {
    return this.#sockets().find(({ relay }) => relay && relay.instance === this.#holder?.instance);
  }

  #heardAt(socket: WebSocket, connectedAt: number): number {
    const heartbeat = this.ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? connectedAt;
    return Math.max(heartbeat, this.#lastMessageAt.get(socket) ?? 0);
  }

  #tell(sockets: { socket: WebSocket }[], message: FromHub): void {
    for (const { socket } of sockets) if (socket.readyState === WebSocket.OPEN) socket.send(encodeFrame(message));
  }

  #close(socket: WebSocket, code: number, reason: string): void {
    this.#exchanges.abandon(socket);
    // A reason may have 123 bytes.
    if (socket.readyState === WebSocket.OPEN) socket.close(code, reason.replace(/[^ -~]/g, "?").slice(0, 123));
  }
}

/** Sockets that never met the challenge go first, and then the oldest. */
function byNeed(a: Attachment, b: Attachment): number {
  return Number(a.relay !== undefined) - Number(b.relay !== undefined) || a.connectedAt - b.connectedAt;
}
