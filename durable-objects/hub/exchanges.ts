import { Call, type Passed } from "../../src/protocol/calls.ts";
import { cut, decodeFrame } from "../../src/protocol/frames.ts";
import { LIMITS } from "../../src/protocol/limits.ts";

/**
 * Messages to a relay that await their reply. They live in memory: the hub cannot sleep while one is open.
 *
 * A message past the limits of count and size is refused. Replies are bounded too: a message that asks for a page of a
 * list sets aside room for one, and is held back, in the order of arrival, until there is room.
 */
export interface Exchanges {
  open(socket: WebSocket, message: (id: string) => string, timeoutMs: number): Promise<Passed>;
  /** Takes a part of a reply. That shows the relay at work on it, so the wait for the rest starts over. */
  answerInPart(socket: WebSocket, id: string, text: string): void;
  /** Takes a reply, or its last part. */
  answer(socket: WebSocket, id: string, text: string): void;
  abandon(socket: WebSocket): void;
}

interface Exchange {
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

export function createExchanges(): Exchanges {
  const pending = new Map<string, Exchange>();
  const heldBack = new Set<string>();
  // A socket outlives the hub's memory, so a late reply must not fit an id of the next instance.
  const prefix = crypto.randomUUID().slice(0, 8);
  let count = 0;
  let size = 0;
  let awaitedSize = 0;

  function send(id: string, exchange: Exchange): void {
    try {
      exchange.socket.send(exchange.unsent ?? "");
      exchange.unsent = undefined;
      awaitedSize += exchange.replySize;
      startWaiting(id, exchange);
    } catch {
      end(id, exchange, { failure: "away" });
    }
  }

  function startWaiting(id: string, exchange: Exchange): void {
    if (exchange.timer !== undefined) clearTimeout(exchange.timer);
    exchange.timer = setTimeout(() => settle(id, exchange, { failure: "unanswered" }), exchange.timeoutMs);
  }

  function settle(id: string, exchange: Exchange, result: Passed): void {
    end(id, exchange, result);
    sendHeldBack();
  }

  function sendHeldBack(): void {
    for (const id of heldBack) {
      const exchange = pending.get(id) as Exchange;
      if (awaitedSize + exchange.replySize > LIMITS.hubReplySize) return;
      heldBack.delete(id);
      send(id, exchange);
    }
  }

  function end(id: string, exchange: Exchange, result: Passed): void {
    if (exchange.timer !== undefined) clearTimeout(exchange.timer);
    pending.delete(id);
    heldBack.delete(id);
    size -= exchange.size;
    if (exchange.unsent === undefined) awaitedSize -= exchange.replySize;
    exchange.resolve(result);
  }

  return {
    open(socket, message, timeoutMs) {
      const id = `${prefix}${++count}`;
      const text = message(id);
      if (pending.size >= LIMITS.hubCalls || size + text.length > LIMITS.hubSize)
        return Promise.resolve({ failure: "busy" });
      const { promise, resolve } = Promise.withResolvers<Passed>();
      const replySize = asksForPage(text) ? LIMITS.pageSize : 0;
      const exchange: Exchange = {
        socket,
        unsent: text,
        size: text.length,
        replySize,
        received: "",
        timeoutMs,
        resolve,
      };
      size += exchange.size;
      pending.set(id, exchange);
      if (replySize > 0) heldBack.add(id);
      else send(id, exchange);
      sendHeldBack();
      return promise;
    },

    answerInPart(socket, id, text) {
      const exchange = pending.get(id);
      if (exchange?.socket !== socket) return;
      exchange.received += text;
      exchange.size += text.length;
      size += text.length;
      // Parts must not be a way around the limit on one message.
      if (exchange.received.length > LIMITS.messageBytes) settle(id, exchange, { failure: "unanswered" });
      else startWaiting(id, exchange);
    },

    answer(socket, id, text) {
      const exchange = pending.get(id);
      if (exchange?.socket === socket) settle(id, exchange, { text: exchange.received + text });
    },

    abandon(socket) {
      for (const [id, exchange] of pending) {
        if (exchange.socket === socket) end(id, exchange, { failure: exchange.unsent ? "away" : "unanswered" });
      }
      sendHeldBack();
    },
  };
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
