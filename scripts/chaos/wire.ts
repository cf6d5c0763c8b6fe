// A loopback TCP proxy that behaves like a poor network. It knows nothing of what it carries.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** What is absent is perfect. A change applies at once, to open connections too. */
export interface Conditions {
  /** In each direction, shared evenly by the connections that have something to send. */
  bitsPerSecond?: number | undefined;
  /** One way. */
  delayMs?: number | undefined;
  /** A connection that has carried nothing for this long is closed. */
  idleMs?: number | undefined;
}

export interface Wire {
  readonly url: string;
  readonly conditions: Conditions;
  readonly seen: { bytesSent: number; idleClosed: number };
  /** The open connections carry nothing more, not even their closing. New ones work. */
  dropSilently(): void;
  close(): void;
}

interface Connection {
  near: Socket;
  far: Socket;
  usedAt: number;
  dead: boolean;
}

/** A connection sends this much, and then the others have their turn. */
const TURN_BYTES = 4096;
/** How long the far end goes on believing in a dead connection after the near end has given it up. */
const LINGER_MS = 20_000;
const IDLE_CHECK_MS = 100;

export async function startWire(target: string): Promise<Wire> {
  const { hostname: host, port } = new URL(target);
  const conditions: Conditions = {};
  const seen = { bytesSent: 0, idleClosed: 0 };
  const connections = new Set<Connection>();
  /** When each direction will have sent all that it has taken on. */
  const freeAt = { up: 0, down: 0 };

  async function takeTurn(direction: "up" | "down", bytes: number, bitsPerSecond: number): Promise<void> {
    freeAt[direction] = Math.max(freeAt[direction], performance.now()) + (8000 * bytes) / bitsPerSecond;
    await sleepUntil(freeAt[direction]);
  }

  /** Reads no faster than the wire sends, so that the sender feels how thin it is. */
  async function carry(connection: Connection, direction: "up" | "down"): Promise<void> {
    const [from, to] = direction === "up" ? [connection.near, connection.far] : [connection.far, connection.near];
    let arrived = Promise.resolve();
    function afterDelay(arrive: () => unknown): void {
      const due = performance.now() + (conditions.delayMs ?? 0);
      arrived = arrived.then(() => sleepUntil(due)).then(() => void (connection.dead || arrive()));
    }
    try {
      for await (let rest of from as AsyncIterable<Buffer>) {
        while (rest.length > 0 && !connection.dead) {
          const { bitsPerSecond } = conditions;
          const part = bitsPerSecond ? rest.subarray(0, TURN_BYTES) : rest;
          rest = rest.subarray(part.length);
          if (bitsPerSecond) await takeTurn(direction, part.length, bitsPerSecond);
          connection.usedAt = performance.now();
          if (direction === "up") seen.bytesSent += part.length;
          afterDelay(() => to.write(part));
        }
      }
    } catch {
      // A reset ends the connection as a close does.
    }
    afterDelay(() => to.destroySoon());
    await arrived;
    if (connection.dead && direction === "up") setTimeout(() => to.destroy(), LINGER_MS).unref();
  }

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port: Number(port), noDelay: true });
    const connection = { near, far, usedAt: performance.now(), dead: false };
    for (const socket of [near, far]) socket.on("error", () => {});
    connections.add(connection);
    void Promise.all([carry(connection, "up"), carry(connection, "down")]).then(() => connections.delete(connection));
  });

  function end({ near, far }: Connection): void {
    near.destroy();
    far.destroy();
  }

  const idleCheck = setInterval(() => {
    for (const connection of connections) {
      if (connection.dead || performance.now() - connection.usedAt < (conditions.idleMs ?? Infinity)) continue;
      connections.delete(connection);
      seen.idleClosed++;
      end(connection);
    }
  }, IDLE_CHECK_MS).unref();

  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    conditions,
    seen,
    dropSilently() {
      for (const connection of connections) connection.dead = true;
    },
    close() {
      clearInterval(idleCheck);
      server.close();
      for (const connection of connections) end(connection);
    },
  };
}

async function sleepUntil(time: number): Promise<void> {
  const ms = time - performance.now();
  if (ms > 0) await sleep(ms);
}
