import * as z from "zod";
import type { Passed } from "../../src/protocol/calls.ts";
import { cut, decodeFrame, encodeFrame } from "../../src/protocol/frames.ts";
import { CLOSE, type FromHub, FromRelay, PING, PONG } from "../../src/protocol/tunnel.ts";
import { OWN_VERSIONS, PROTOCOL } from "../../src/protocol/versions.ts";
import { Exchanges } from "./exchanges.ts";

/** What a socket carries through hibernation. */
const Attachment = z.object({
  protocol: z.literal(PROTOCOL),
  nonce: z.string(),
  generation: z.int(),
  connectedAt: z.number(),
  /** Set once it has met the challenge. */
  relay: z.object({ instance: z.string(), version: z.string() }).optional(),
});
type Attachment = z.infer<typeof Attachment>;

export type RelaySocket = Attachment & { socket: WebSocket };

/** Room for two replicas, a rolling update, and sockets that are half closed. */
const MAX_SOCKETS = 16;

/** A hub's WebSockets: who is on each, when it was last heard from, and the messages that await its reply. */
export class RelaySockets {
  readonly #ctx: DurableObjectState;
  readonly #exchanges = new Exchanges();
  /** On a thin link a heartbeat can wait behind other messages, so each of those counts as a sign of life too. */
  readonly #lastMessageAt = new WeakMap<WebSocket, number>();

  constructor(ctx: DurableObjectState) {
    this.#ctx = ctx;
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    // A hub that sleeps through a deploy keeps its sockets. Their relays must be greeted again, by this code.
    for (const socket of ctx.getWebSockets()) {
      const isOurs = Attachment.safeParse(socket.deserializeAttachment()).success;
      if (!isOurs) this.close({ socket }, CLOSE.replaced, "the Worker's protocol has changed");
    }
  }

  all(): RelaySocket[] {
    return this.#ctx.getWebSockets().flatMap((socket) => this.#ifOpen(socket) ?? []);
  }

  /** Those that have met the challenge. */
  greeted(): RelaySocket[] {
    return this.all().filter(({ relay }) => relay);
  }

  of(instance: string | undefined): RelaySocket | undefined {
    return this.greeted().find(({ relay }) => relay?.instance === instance);
  }

  /** Challenges a new socket. If there are too many, any but the `active` one may have to make room. */
  accept(generation: number, active: RelaySocket | undefined): Response {
    const sockets = this.all();
    const [idle] = sockets.filter(({ socket }) => socket !== active?.socket).sort(byNeed);
    if (idle && sockets.length >= MAX_SOCKETS) this.close(idle, CLOSE.replaced, "too many relays");
    const { 0: client, 1: socket } = new WebSocketPair();
    this.#ctx.acceptWebSocket(socket);
    const nonce = crypto.randomUUID();
    socket.serializeAttachment({ protocol: PROTOCOL, nonce, generation, connectedAt: Date.now() } satisfies Attachment);
    this.tell([{ socket }], { challenge: nonce, worker: OWN_VERSIONS });
    return new Response(null, { status: 101, webSocket: client });
  }

  /** Notes which relay has met a socket's challenge. A relay has one socket, so its earlier one is closed. */
  admit({ socket, ...attachment }: RelaySocket, relay: NonNullable<Attachment["relay"]>): void {
    const earlier = this.of(relay.instance);
    if (earlier) this.close(earlier, CLOSE.replaced, "it connected again");
    socket.serializeAttachment({ ...attachment, relay } satisfies Attachment);
  }

  /** Hands a reply to the call that awaits it. Any other message is given back, with its sender. */
  receive(socket: WebSocket, message: string): (FromRelay & { from: RelaySocket }) | undefined {
    const [first, rest] = cut(message, "\n");
    const { head } = decodeFrame(FromRelay, first);
    this.#lastMessageAt.set(socket, Date.now());
    if (head.part !== undefined) return void this.#exchanges.answerInPart(socket, head.part, rest);
    if (head.reply !== undefined) return void this.#exchanges.answer(socket, head.reply, rest);
    const from = this.#ifOpen(socket);
    return from && { ...head, from };
  }

  heardAt({ socket, connectedAt }: RelaySocket): number {
    const heartbeat = this.#ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? connectedAt;
    return Math.max(heartbeat, this.#lastMessageAt.get(socket) ?? 0);
  }

  exchange(to: RelaySocket | undefined, message: (id: string) => string, timeoutMs: number): Promise<Passed> | Passed {
    return to ? this.#exchanges.open(to.socket, message, timeoutMs) : { failure: "away" };
  }

  tell(sockets: { socket: WebSocket }[], message: FromHub): void {
    for (const { socket } of sockets) if (socket.readyState === WebSocket.OPEN) socket.send(encodeFrame(message));
  }

  close({ socket }: { socket: WebSocket }, code: number, reason: string): void {
    this.#exchanges.abandon(socket);
    // A reason may have 123 bytes.
    if (socket.readyState === WebSocket.OPEN) socket.close(code, reason.replace(/[^ -~]/g, "?").slice(0, 123));
  }

  #ifOpen(socket: WebSocket): RelaySocket | undefined {
    if (socket.readyState !== WebSocket.OPEN) return undefined;
    return { ...Attachment.parse(socket.deserializeAttachment()), socket };
  }
}

/** Sockets that never met the challenge go first, and then the oldest. */
function byNeed(a: Attachment, b: Attachment): number {
  return Number(a.relay !== undefined) - Number(b.relay !== undefined) || a.connectedAt - b.connectedAt;
}
