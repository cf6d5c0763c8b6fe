// Local workerd gives no way to close a socket at a chosen point of the hub's code, so its state is made up here.
import { expect, onTestFinished, test, vi } from "vitest";
import { ClusterHub } from "../../durable-objects/hub/cluster-hub.ts";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { deriveCredential, parseCredential, signChallenge } from "../../src/protocol/signing.ts";
import { OWN_VERSIONS, PROTOCOL } from "../../src/protocol/versions.ts";

vi.mock("cloudflare:workers", () => ({
  DurableObject: class {
    constructor(ctx, env) {
      Object.assign(this, { ctx, env });
    }
  },
}));

const SECRET = "s".repeat(32);

async function setUp() {
  vi.stubGlobal("WebSocketRequestResponsePair", class {});
  onTestFinished(vi.unstubAllGlobals);
  const rows = new Map();
  const kv = { get: (key) => rows.get(key), put: rows.set.bind(rows), delete: rows.delete.bind(rows), list: () => [] };
  const sockets = [];
  const ctx = {
    storage: { kv },
    getWebSockets: () => sockets,
    setWebSocketAutoResponse() {},
    getWebSocketAutoResponseTimestamp() {},
  };
  const hub = new ClusterHub(ctx, { OUTRIGGER_SECRET: SECRET });
  await hub.put({ id: "prod", generation: 1, labels: {}, settings: {}, paused: [] }, 0);
  const signature = await signChallenge(await parseCredential(await deriveCredential(SECRET, "prod", 1)), "n");

  /** `meanwhile` runs while the hub checks the signature. */
  async function greet(clusterUid, meanwhile) {
    let attachment = { protocol: PROTOCOL, nonce: "n", generation: 1, connectedAt: Date.now() };
    const socket = {
      readyState: WebSocket.OPEN,
      deserializeAttachment: () => attachment,
      serializeAttachment(next) {
        attachment = next;
      },
      send() {},
      close() {
        this.readyState = WebSocket.CLOSING;
      },
    };
    sockets.push(socket);
    const hello = { ...OWN_VERSIONS, signature, instance: "i", clusterUid };
    await Promise.all([hub.webSocketMessage(socket, encodeFrame({ hello })), meanwhile?.(socket)]);
    return socket;
  }
  return { hub, greet, close: (socket) => hub.webSocketClose(socket) };
}

test("a socket that closes during its greeting does not end the cluster's absence", async () => {
  const { hub, greet, close } = await setUp();
  close(await greet("u"));
  const { awaySince } = hub.describe();
  expect(awaySince).toBeTypeOf("number");
  await greet("u", close);
  expect(hub.describe()).toMatchObject({ relays: [], awaySince });
});

test("a socket that closes during its greeting does not replace the relay's open one", async () => {
  const { hub, greet, close } = await setUp();
  await greet("u");
  await greet("u", close);
  expect(hub.describe().relays).toMatchObject([{ active: true }]);
});

test("a rebinding during a greeting is not undone by it", async () => {
  const { hub, greet } = await setUp();
  await greet("old");
  const { record } = hub.describe();
  await greet("old", () => hub.put({ ...record, uid: undefined }, record.revision));
  expect(hub.describe().record.uid).toBeUndefined();
  await greet("new");
  expect(hub.describe()).toMatchObject({ record: { uid: "new" }, relays: [{ active: true }] });
});
