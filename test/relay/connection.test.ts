import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { TIMING } from "../../src/protocol/timing.ts";
import { OWN_VERSIONS } from "../../src/protocol/versions.ts";
import { Connection } from "../../src/relay/link/connection.ts";
import { virtualClock } from "../support/virtual-clock.ts";

test("a connection gives up its lease when it is dropped, not when its socket reports the end", async () => {
  const hub = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => hub.close());
  hub.on("connection", (socket) => {
    socket.send(encodeFrame({ challenge: "nonce", worker: OWN_VERSIONS }));
    socket.once("message", () => socket.send(encodeFrame({ role: { epoch: 1 } })));
  });
  await once(hub, "listening");
  const leased = Promise.withResolvers();
  const connection = new Connection({
    timing: TIMING,
    uplink: { urlOf: () => new URL(`http://127.0.0.1:${hub.address().port}`) },
    clock: virtualClock(),
    headers: {},
    hello: async () => ({}),
    listener: { onRole() {}, onLeased: leased.resolve },
  });
  await leased.promise;
  expect(connection.leased()).toBe(true);

  connection.drop("a new credential");
  expect([connection.leased(), connection.connected]).toEqual([false, false]);
  expect(await connection.ended).toBe("a new credential");
});
