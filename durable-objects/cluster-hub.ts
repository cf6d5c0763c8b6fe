import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import { messageOf } from "../src/kube/errors.ts";
import { deepEqual } from "../src/kube/object.ts";
import type { Passed } from "../src/protocol/calls.ts";
import { acceptsGeneration, ClusterRecord, type RelayView } from "../src/protocol/cluster.ts";
import { cut, decodeFrame, encodeFrame } from "../src/protocol/frames.ts";
import { PROTOCOL, TIMING } from "../src/protocol/limits.ts";
import type { RunId } from "../src/protocol/run.ts";
import {
  deriveCredential,
  GENERATION_HEADER,
  parseCredential,
  sameSecret,
  signChallenge,
} from "../src/protocol/signing.ts";
import { CLOSE, type FromHub, FromRelay, type Hello, PING, PONG, type Question } from "../src/protocol/tunnel.ts";
import type { Bindings } from "./bindings.ts";
import { decideClaim, Holder } from "./election.ts";
import { createExchanges } from "./exchanges.ts";

/** What a socket carries through hibernation. */
const Attachment = z.object({
  version: z.int(),
  nonce: z.string(),
  generation: z.int(),
  connectedAt: z.number(),
  /** Set once it has met the challenge. */
  relay: z.object({ instance: z.string(), version: z.string() }).optional(),
});
type Attachment = z.infer<typeof Attachment>;

/** Room for two replicas, a rolling update, and sockets that are half closed. */
const MAX_SOCKETS = 16;

/** One for each cluster. It holds the cluster's record, picks its active relay, and passes messages to that one. */
export class ClusterHub extends DurableObject<Bindings> {
  readonly #exchanges = createExchanges();
  #record = ClusterRecord.optional().parse(this.ctx.storage.kv.get("cluster"));
  #holder = Holder.optional().parse(this.ctx.storage.kv.get("holder"));

  constructor(ctx: DurableObjectState, env: Bindings) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
  }

  describe(): { record: ClusterRecord; relays: RelayView[] } | undefined {
    const relays = this.#sockets().flatMap(({ socket, relay, generation, connectedAt }) => {
      const active = relay?.instance === this.#holder?.instance;
      return relay ? [{ ...relay, generation, active, connectedAt, heardAt: this.#heardAt(socket, connectedAt) }] : [];
    });
    return this.#record && { record: this.#record, relays };
  }

  /** Stores the record unless it has changed since `basedOn`, its revision then, or 0 for a new cluster. */
  async put(next: Omit<ClusterRecord, "revision">, basedOn: number): Promise<ClusterRecord | undefined> {
    if (basedOn !== (this.#record?.revision ?? 0)) return undefined;
    const record = ClusterRecord.parse({ ...next, revision: basedOn === 0 ? Date.now() : basedOn + 1 });
    const rebound = this.#record?.uid !== undefined && this.#record.uid !== record.uid;
    this.#record = record;
    this.ctx.storage.kv.put("cluster", { version: PROTOCOL, ...record });
    for (const { socket } of rebound ? this.#sockets() : [])
      this.#close(socket, CLOSE.refused, "the cluster was rebound");
    this.#closeRevoked();
    this.#tell(this.#sockets(), { revision: record.revision });
    if (record.previous && record.previous.until > Date.now()) await this.ctx.storage.setAlarm(record.previous.until);
    return record;
  }

  async remove(): Promise<void> {
    this.#record = undefined;
    this.#holder = undefined;
    this.#closeRevoked();
    await this.ctx.storage.deleteAll();
  }

  /** The overlap of a rotation has ended. */
  override alarm(): void {
    this.#closeRevoked();
  }

  /** Passes on the calls of a run. Never retried: a write may have happened. */
  async call(run: RunId, calls: string): Promise<Passed> {
    return this.#exchange((id) => encodeFrame({ calls: { id, run } } satisfies FromHub) + calls, TIMING.call);
  }

  async ask(question: Question, timeoutMs: number = TIMING.call): Promise<Passed | { failure: "removed" }> {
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
    socket.serializeAttachment({ version: PROTOCOL, nonce, generation, connectedAt: Date.now() } satisfies Attachment);
    this.#tell([{ socket }], { challenge: nonce });
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    try {
      const [first, rest] = cut(typeof message === "string" ? message : "", "\n");
      const { hello, claim, release, reply } = decodeFrame(FromRelay, first).head;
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
    socket.serializeAttachment({ ...attachment, relay: { instance, version } } satisfies Attachment);
    if (record.uid === undefined) await this.put({ ...record, uid: hello.clusterUid }, record.revision);
    else this.#tell([{ socket }], { revision: record.revision });
    this.#claim(socket, instance);
  }

  #claim(socket: WebSocket, instance: string): void {
    const active = this.#active();
    const heardAt = active && this.#heardAt(active.socket, active.connectedAt);
    const { holder, role } = decideClaim(this.#holder, instance, heardAt, Date.now());
    const deposed = holder.lostAt !== undefined || holder.instance !== active?.relay?.instance;
    if (active && deposed) this.#close(active.socket, CLOSE.silent, "no heartbeat");
    this.#setHolder(holder);
    this.#tell([{ socket }], { role });
  }

  #setHolder(holder: Holder): void {
    if (!deepEqual(holder, this.#holder)) this.ctx.storage.kv.put("holder", { version: PROTOCOL, ...holder });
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
    return this.ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? connectedAt;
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
