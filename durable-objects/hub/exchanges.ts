import { Call, type Passed } from "../../src/protocol/calls.ts";
import { cut, decodeFrame } from "../../src/protocol/frames.ts";
import { LIMITS } from "../../src/protocol/limits.ts";

interface Exchange {
  id: string;
  socket: WebSocket;
  /** The message, until it has been sent. */
  unsent: string | undefined;
  /** The size of the message and of the parts of its reply. */
  size: number;
  /** The room that is set aside for its reply once it has been sent. */
  replySize: number;
  /** The parts of the reply that have come so far. */
  received: string;
  /** Counted from when the message is sent. */
  timeoutMs: number;
  timer?: ReturnType<typeof setTimeout>;
  resolve(result: Passed): void;
}

/**
 * Messages to a relay that await their reply. They live in memory: the hub cannot sleep while one is open.
 *
 * A message past the limits of count and size is refused. Replies are bounded too: a message that asks for a page of a
 * list sets aside room for one, and is held back, in the order of arrival, until there is room.
 */
export class Exchanges {
  readonly #pending = new Map<string, Exchange>();
  readonly #heldBack = new Set<Exchange>();
  /** A socket outlives the hub's memory, so a late reply must not fit an id of the next instance. */
  readonly #prefix = crypto.randomUUID().slice(0, 8);
  #count = 0;
  #size = 0;
  #awaitedSize = 0;

  open(socket: WebSocket, message: (id: string) => string, timeoutMs: number): Promise<Passed> {
    const id = `${this.#prefix}${++this.#count}`;
    const unsent = message(id);
    const size = unsent.length;
    if (this.#pending.size >= LIMITS.hubCalls || this.#size + size > LIMITS.hubSize)
      return Promise.resolve({ failure: "busy" });
    const { promise, resolve } = Promise.withResolvers<Passed>();
    const replySize = asksForPage(unsent) ? LIMITS.pageSize : 0;
    const exchange: Exchange = { id, socket, unsent, size, replySize, received: "", timeoutMs, resolve };
    this.#size += size;
    this.#pending.set(id, exchange);
    if (replySize > 0) this.#heldBack.add(exchange);
    else this.#send(exchange);
    this.#sendHeldBack();
    return promise;
  }

  /** Takes a part of a reply. That shows the relay at work on it, so the wait for the rest starts over. */
  answerInPart(socket: WebSocket, id: string, text: string): void {
    const exchange = this.#pending.get(id);
    if (exchange?.socket !== socket) return;
    exchange.received += text;
    exchange.size += text.length;
    this.#size += text.length;
    // Parts must not be a way around the limit on one message.
    if (exchange.received.length > LIMITS.messageBytes) this.#settle(exchange, { failure: "unanswered" });
    else this.#startWaiting(exchange);
  }

  /** Takes a reply, or its last part. */
  answer(socket: WebSocket, id: string, text: string): void {
    const exchange = this.#pending.get(id);
    if (exchange?.socket === socket) this.#settle(exchange, { text: exchange.received + text });
  }

  abandon(socket: WebSocket): void {
    for (const exchange of this.#pending.values()) {
      if (exchange.socket === socket) this.#end(exchange, { failure: exchange.unsent ? "away" : "unanswered" });
    }
    this.#sendHeldBack();
  }

  #send(exchange: Exchange): void {
    try {
      exchange.socket.send(exchange.unsent ?? "");
      exchange.unsent = undefined;
      this.#awaitedSize += exchange.replySize;
      this.#startWaiting(exchange);
    } catch {
      this.#end(exchange, { failure: "away" });
    }
  }

  #startWaiting(exchange: Exchange): void {
    if (exchange.timer !== undefined) clearTimeout(exchange.timer);
    exchange.timer = setTimeout(() => this.#settle(exchange, { failure: "unanswered" }), exchange.timeoutMs);
  }

  #settle(exchange: Exchange, result: Passed): void {
    this.#end(exchange, result);
    this.#sendHeldBack();
  }

  #sendHeldBack(): void {
    for (const exchange of this.#heldBack) {
      if (this.#awaitedSize + exchange.replySize > LIMITS.hubReplySize) return;
      this.#heldBack.delete(exchange);
      this.#send(exchange);
    }
  }

  #end(exchange: Exchange, result: Passed): void {
    if (exchange.timer !== undefined) clearTimeout(exchange.timer);
    this.#pending.delete(exchange.id);
    this.#heldBack.delete(exchange);
    this.#size -= exchange.size;
    if (exchange.unsent === undefined) this.#awaitedSize -= exchange.replySize;
    exchange.resolve(result);
  }
}

/** A run sends each list call in a message of its own, so only the first call after the hub's own line matters. */
function asksForPage(message: string): boolean {
  const [, calls] = cut(message, "\n");
  if (calls === "") return false;
  try {
    const { head } = decodeFrame(Call, cut(calls, "\t")[0]);
    return head.op === "read" && head.query.name === undefined;
  } catch {
    // It is for the relay to refuse.
    return false;
  }
}
