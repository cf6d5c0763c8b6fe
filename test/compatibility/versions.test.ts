// What each side says when it meets another protocol. `upgrade.long.test.ts` does this with the real releases.

import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { RelaySockets } from "../../durable-objects/hub/sockets.ts";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { parseCredential, signChallenge, signedHeaders, TUNNEL_BODY } from "../../src/protocol/signing.ts";
import { CLOSE } from "../../src/protocol/tunnel.ts";
import { mismatchOf, OWN_VERSIONS, PROTOCOL, VERSIONS_HEADER } from "../../src/protocol/versions.ts";
import { retryDelay } from "../../src/relay/link/rejection.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { workerAlone } from "../support/worker-alone.ts";

const OLDER = { version: "0.0.9", protocol: PROTOCOL - 1 };
const NEWER = { version: "99.0.0", protocol: PROTOCOL + 1 };

test("a relay of another protocol gets no work, and the hub, `status` and `doctor` name the fix", async () => {
  const worker = await workerAlone("test/compatibility/operator.ts");
  onTestFinished(worker.stop);
  const credential = await parseCredential((await worker.admin("POST", "/v1/clusters", { id: "prod" })).credential);
  const url = `${worker.url}/v1/clusters/prod`;
  const cli = commandLine(worker);
  async function greet(versions) {
    const socket = new WebSocket(`${url}/tunnel`, { headers: await signedHeaders(credential, TUNNEL_BODY) });
    onTestFinished(() => socket.terminate());
    const { challenge, worker: stated } = JSON.parse(String((await once(socket, "message"))[0]));
    expect(stated).toEqual(OWN_VERSIONS);
    const signature = await signChallenge(credential, challenge);
    socket.send(encodeFrame({ hello: { ...versions, signature, instance: "i", clusterUid: "u" } }));
    return socket;
  }

  for (const [versions, status, age, fix] of [
    [OLDER, 409, "older", "run `outrigger cluster join` or `helm upgrade`"],
    [NEWER, 503, "newer", "deploy with `npx wrangler deploy"],
  ]) {
    const problem = `the relay (${versions.version}) is ${age} than the Worker (${OWN_VERSIONS.version})`;
    const [code, reason] = await once(await greet(versions), "close");
    expect([code, String(reason)]).toEqual([CLOSE.refused, expect.stringContaining(`${problem}: ${fix}`)]);
    for (const command of ["status", "doctor"])
      expect(await cli.exits(2, command)).toContain(`prod version: ${problem}\n      fix: ${fix}`);

    const body = encodeFrame({ protocol: versions.protocol, origins: [] });
    const refused = await fetch(`${url}/events`, {
      method: "POST",
      body,
      headers: await signedHeaders(credential, body),
    });
    expect([refused.status, (await refused.json()).error]).toEqual([status, expect.stringContaining(fix)]);
  }

  const socket = await greet({ ...NEWER, protocol: PROTOCOL });
  const view = () => worker.admin("GET", "/v1/clusters/prod");
  await eventually(view).toMatchObject({ connection: "connected" });
  socket.terminate();
  expect(await eventually(view).toMatchObject({ connection: "away" })).not.toHaveProperty("turnedAway");
});

// Local workerd cannot change its code under an open socket, so this one is made up.
test("a hub that wakes with new code closes the sockets of another protocol, and keeps its own", () => {
  vi.stubGlobal("WebSocketRequestResponsePair", class {});
  onTestFinished(vi.unstubAllGlobals);
  const held = [{ version: 1 }, { protocol: NEWER.protocol }, { protocol: PROTOCOL }].map((stated) => ({
    readyState: WebSocket.OPEN,
    deserializeAttachment: () => ({ ...stated, nonce: "n", generation: 1, connectedAt: 0 }),
    close() {
      this.readyState = WebSocket.CLOSING;
    },
  }));
  const sockets = new RelaySockets({ setWebSocketAutoResponse() {}, getWebSockets: () => held });
  expect(sockets.all().map(({ socket }) => socket)).toEqual([held[2]]);
});

test("a relay that is ahead keeps trying every few seconds, and one that is behind backs off", () => {
  const delay = (worker) => retryDelay(mismatchOf("relay", OWN_VERSIONS, worker), 1000, 1);
  expect([delay(OLDER), delay(undefined)]).toEqual([3000, 3000]);
  expect(delay(NEWER)).toBeGreaterThan(120_000);
});

test.for([
  [undefined, "newer than the Worker: deploy with"],
  [OLDER, "newer than the Worker (0.0.9): deploy with"],
  [NEWER, "older than the Worker (99.0.0): run the command of the Outrigger that is deployed"],
])("a command changes nothing in a Worker that states %j", async ([stated, message]) => {
  const methods = new Set();
  const server = createServer((request, response) => {
    methods.add(request.method);
    response.writeHead(200, stated ? { [VERSIONS_HEADER]: JSON.stringify(stated) } : {});
    response.end(JSON.stringify({ status: "ok", now: 0, clusters: [{ id: "prod", labels: {} }], unreadable: [] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const cli = commandLine({ url: `http://127.0.0.1:${server.address().port}`, adminToken: "token" });
  for (const command of ["status", "pause --clusters env=test", "pause prod", "placement delete web"])
    expect(await cli.exits(1, ...command.split(" "))).toContain(message);
  expect(await cli.exits(2, "doctor")).toContain("fail  version: the command");
  expect([...methods]).toEqual(["GET"]);
});
