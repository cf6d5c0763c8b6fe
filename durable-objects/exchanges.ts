import type { Passed } from "../src/protocol/calls.ts";
import { LIMITS } from "../src/protocol/limits.ts";

/** Messages sent to a relay that await their reply. They live in memory: the hub cannot sleep while one is open. */
export interface Exchanges {
  open(socket: WebSocket, message: (id: string) => string, timeoutMs: number): Promise<Passed>;
  answer(socket: WebSocket, id: string, text: string): void;
  abandon(socket: WebSocket): void;
}

export function createExchanges(): Exchanges {
  const pending = new Map<string, { socket: WebSocket; settle(result: Passed): void }>();
  // A socket outlives the hub's memory, so a late reply must not fit an id of the next instance.
  const prefix = crypto.randomUUID().slice(0, 8);
  let count = 0;
  let size = 0;

  return {
    open(socket, message, timeoutMs) {
      const id = `${prefix}${++count}`;
      const text = message(id);
      const { length } = text;
      if (pending.size >= LIMITS.hubCalls || size + length > LIMITS.hubSize)
        return Promise.resolve({ failure: "busy" });
      try {
        socket.send(text);
      } catch {
        return Promise.resolve({ failure: "away" });
      }
      return new Promise((resolve) => {
        const timer = setTimeout(() => settle({ failure: "unanswered" }), timeoutMs);
        function settle(result: Passed): void {
          clearTimeout(timer);
          pending.delete(id);
          size -= length;
          resolve(result);
        }
        size += length;
        pending.set(id, { socket, settle });
      });
    },

    answer(socket, id, text) {
      const exchange = pending.get(id);
      if (exchange?.socket === socket) exchange.settle({ text });
    },

    abandon(socket) {
      for (const exchange of pending.values())
        if (exchange.socket === socket) exchange.settle({ failure: "unanswered" });
    },
  };
}
