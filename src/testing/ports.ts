import { randomInt } from "node:crypto";
import { createServer, type Server } from "node:net";

export interface PortReservation {
  readonly port: number;
  release(): void;
}

/**
 * Reserves a loopback port for a child process, across its restarts.
 *
 * Asking the kernel for a free port and closing it again is a race: it may go to another server, or to any outgoing
 * connection, before the child binds it. So we take an even port below the kernel's ephemeral range, and listen on
 * the odd port after it as a lock that other reservations respect and that a crash releases.
 */
export async function reservePort(): Promise<PortReservation> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = 2 * randomInt(10_000, 15_000);
    const lock = await listen(port + 1);
    if (!lock) continue;
    const trial = await listen(port);
    if (trial) {
      await new Promise((resolve) => trial.close(resolve));
      return { port, release: () => void lock.close() };
    }
    lock.close();
  }
  throw new Error("Found no free port on 127.0.0.1 between 20000 and 30000. Stop the servers that hold them.");
}

function listen(port: number): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(undefined) : reject(error),
    );
    server.listen(port, "127.0.0.1", () => resolve(server));
  });
}
