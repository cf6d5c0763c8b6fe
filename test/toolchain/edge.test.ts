import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Client } from "undici";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { startEdge } from "../../src/testing/edge.ts";
import { selfSigned } from "../support/self-signed.ts";

const directory = mkdtempSync(join(tmpdir(), "outrigger-edge-"));
afterAll(() => rmSync(directory, { recursive: true }));
const { cert: ca } = selfSigned(directory, "apiserver");

/** An edge in front of a server that echoes, and that closes each connection just as it is used a second time. */
async function startBoth() {
  const used = new WeakSet();
  const worker = createServer(async (request, response) => {
    if (used.has(request.socket)) return request.socket.destroy();
    used.add(request.socket);
    response.writeHead(201).end(`${request.url} ${await text(request)}`);
  });
  await once(worker.listen(0, "127.0.0.1"), "listening");
  const edge = await startEdge({ directory }, `http://127.0.0.1:${worker.address().port}`);
  const client = new Client(edge.url, { connect: { ca } });
  onTestFinished(async () => {
    await client.destroy();
    await edge.stop();
    worker.close().closeAllConnections();
  });
  async function post(body) {
    const response = await client.request({ method: "POST", path: "/hook", body });
    return [response.statusCode, await response.body.text()];
  }
  return { worker, edge, post };
}

test("a call does not fail because workerd closes an idle connection at that moment", async () => {
  const { post } = await startBoth();
  expect(await post("one")).toEqual([201, "/hook one"]);
  expect(await post("two")).toEqual([201, "/hook two"]);
});

test("a call fails while the Worker is down", async () => {
  const { worker, post } = await startBoth();
  worker.close();
  await expect(post("one")).rejects.toMatchObject({ code: "UND_ERR_SOCKET" });
});

test("a WebSocket passes through", async () => {
  const { worker, edge } = await startBoth();
  new WebSocketServer({ server: worker }).on("connection", (far) => far.on("message", (data) => far.send(data)));
  const socket = new WebSocket(edge.url, { ca });
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("hello");
});
