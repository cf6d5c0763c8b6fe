import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { startWire } from "../../scripts/chaos/wire.ts";
import { listening } from "../install/servers.ts";

/** A wire to a server that echoes. */
async function echoing() {
  const server = await listening(createServer((socket) => socket.on("error", () => {}).pipe(socket)));
  const wire = await startWire(`http://127.0.0.1:${server.port}`);
  onTestFinished(() => [wire, server].forEach((one) => void one.close()));
  function dial() {
    const socket = connect(Number(new URL(wire.url).port), "127.0.0.1").on("error", () => {});
    let received = "";
    socket.on("data", (chunk) => {
      received += chunk;
    });
    async function echo(text) {
      const expected = received + text;
      socket.write(text);
      while (received.length < expected.length) await once(socket, "data");
      expect(received).toBe(expected);
    }
    return { socket, echo, received: () => received };
  }
  return { wire, server, dial };
}

test("a thin, slow wire keeps bytes in order, and takes at least as long as they need", async () => {
  const { wire, dial } = await echoing();
  Object.assign(wire.conditions, { bitsPerSecond: 2_000_000, delayMs: 50 });
  const text = Array.from({ length: 5000 }, (_, i) => String(i).padStart(5)).join("");
  const startedAt = performance.now();
  await Promise.all([dial().echo(text), dial().echo(text)]);
  // 50 KB take 200 ms, and there is the way there and back. A timer may fire a millisecond early.
  expect(performance.now() - startedAt).toBeGreaterThan(280);
  expect(wire.seen.bytesSent).toBe(50_000);
});

test("an idle connection is closed", async () => {
  const { wire, dial } = await echoing();
  const { socket, echo } = dial();
  await echo("a");
  wire.conditions.idleMs = 1;
  await once(socket, "close");
  expect(wire.seen.idleClosed).toBe(1);
});

test("a connection that was dropped in silence hears nothing more, while a new one works", async () => {
  const { wire, server, dial } = await echoing();
  const old = dial();
  await old.echo("a");
  wire.dropSilently();
  old.socket.write("b");
  server.cut();
  await dial().echo("c");
  expect([old.received(), old.socket.destroyed]).toEqual(["a", false]);
});
