import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { request } from "node:http";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { metadataOf } from "../../src/index.ts";
import { ConfigMap, Namespace, Pod, Secret } from "../../src/kinds.ts";
import { Answer } from "../../src/protocol/batch.ts";
import { decodeFrame, encodeFrame, linesOf } from "../../src/protocol/frames.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { parseCredential, signChallenge, signedHeaders, TUNNEL_BODY } from "../../src/protocol/signing.ts";
import { PROTOCOL } from "../../src/protocol/versions.ts";
import { answerQuestion } from "../../src/relay/questions.ts";
import { answerDirectly } from "../../src/relay/run/direct.ts";
import { answerMessage } from "../../src/relay/run/messages.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { startWorker } from "../../src/testing/worker.ts";
import { Note, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { withDeclaredPermissions } from "../support/scenarios.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage({ timing: { clusterCache: 200 } });
const route = (cluster, name) => `${stage.env.worker.url}/v1/clusters/${cluster}/${name}`;
const enrol = async (id) => parseCredential((await stage.env.worker.admin("POST", "/v1/clusters", { id })).credential);
const ours = async () => parseCredential(await stage.env.relayOptions.credential());
const head = (more) => {
  const { code, revision } = stage.env.relay.manifest;
  return encodeFrame({ protocol: PROTOCOL, code, revision, origins: [], ...more });
};
async function post(body, { cluster = "test", credential, headers, signed = body } = {}) {
  const all = { ...(await signedHeaders(credential ?? (await ours()), signed)), ...headers };
  const response = await fetch(route(cluster, "events"), { method: "POST", body, headers: all });
  return { status: response.status, text: await response.text() };
}
const answers = ({ text }) =>
  linesOf(text)
    .map((line) => decodeFrame(Answer, line).head)
    .sort((a, b) => a.item - b.item);
const ABSENT = JSON.stringify({ subject: "absent", reads: [], applied: [] });
const delivery = (name, more) =>
  encodeFrame(
    {
      delivery: { key: { controller: "widget", ...stage.key(name) }, run: { epoch: 1, count: 1 }, causes: [], ...more },
      ...more,
    },
    ABSENT,
  );

async function dial(cluster, credential) {
  const socket = new WebSocket(route(cluster, "tunnel"), { headers: await signedHeaders(credential, TUNNEL_BODY) });
  const closed = new Promise((resolve) => socket.on("close", (code, reason) => resolve([code, String(reason)])));
  const [challenge] = await once(socket, "message");
  const hello = (signature) =>
    socket.send(
      encodeFrame({ hello: { protocol: PROTOCOL, signature, instance: "i", version: "0", clusterUid: "u" } }),
    );
  return { socket, closed, hello, nonce: JSON.parse(String(challenge)).challenge };
}

describe("rule 5: calls are bounded and shallow", () => {
  test("a batch is bounded, since each of its items takes a subrequest", async () => {
    const items = Array.from({ length: LIMITS.batchItems + 1 }, (_, i) => delivery(`k${i}`));
    expect(await post(head() + items.join(""))).toMatchObject({
      status: 413,
      text: expect.stringContaining("a batch may hold 100"),
    });
  });

  test("the hub stores nothing per call", async () => {
    const hubFiles = async () => {
      const all = await readdir(`${stage.env.controlPlane.directory}/worker`, { recursive: true, withFileTypes: true });
      const files = all.filter(
        (file) => file.isFile() && file.parentPath.includes("ClusterHub") && !file.name.endsWith("-shm"),
      );
      return Buffer.concat(await Promise.all(files.map((file) => readFile(`${file.parentPath}/${file.name}`))));
    };
    await stage.env.settle();
    const { run } = await stage.begin(Widget, "a");
    const before = await hubFiles();
    for (let i = 0; i < 10; i++) await run.client.create(ConfigMap, { metadata: { name: `m${i}` } });
    expect(before.length).toBeGreaterThan(0);
    expect((await hubFiles()).equals(before)).toBe(true);
  });
});

describe("rule 8: the cluster's owner has the last word", () => {
  test("exec, attach, proxy and port-forward are refused, and so is any name that could bend a URL", async () => {
    const { run } = await stage.begin(Widget, "a");
    const refused = { reason: "Refused" };
    for (const subresource of ["exec", "attach", "proxy", "portforward", "status/../exec", "%65xec"]) {
      await expect(run.client.getSubresource(Pod, "p", subresource)).rejects.toMatchObject(refused);
      await expect(run.client.createSubresource(Pod, "p", subresource, {})).rejects.toMatchObject(refused);
    }
    for (const name of ["..", ".", "a/b", "a%2fb", "../secrets/s", ""]) {
      expect(await run.client.get(ConfigMap, name)).toBeUndefined();
      await expect(run.client.delete(ConfigMap, name)).rejects.toMatchObject(refused);
      await expect(run.client.create(ConfigMap, { metadata: { name: "m", namespace: name } })).rejects.toMatchObject(
        refused,
      );
    }
    expect(await run.client.get(ConfigMap, "a?watch=true#")).toBeUndefined();
    await expect(run.client.getSubresource(Namespace, stage.namespace, "secrets")).rejects.toMatchObject(refused);
    for (const plural of ["watch", "proxy", "pods/p/exec"])
      await expect(run.client.list({ ...Pod, plural })).rejects.toMatchObject(refused);
  });

  test("a call is structured: a path or a header in it means nothing", async () => {
    const resource = {
      group: "authentication.k8s.io",
      version: "v1",
      kind: "SelfSubjectReview",
      plural: "selfsubjectreviews",
      namespaced: false,
    };
    const call = {
      op: "write",
      verb: "create",
      resource,
      fieldManager: "x",
      path: "/metrics",
      headers: { "Impersonate-User": "mallory" },
    };
    const answer = answerDirectly(stage.env.api, { sources: [], formerManagers: [] });
    const { text: reply } = await answer(encodeFrame(call, "{}"));
    expect(reply).toContain("userInfo");
    expect(reply).not.toContain("mallory");
  });

  test("a Secret's data leaves the cluster only when a controller asks for it", async () => {
    const [plain, encoded] = ["hunter2-hunter2", btoa("hunter2-hunter2")];
    const { key, run } = await stage.begin(Widget, "a");
    stage.link.recording = true;
    const annotations = {
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ data: { k: encoded } }),
    };
    await stage.env.client.create(
      Secret,
      { metadata: { ...stage.key("s"), annotations }, data: { k: encoded } },
      { owner: run.object },
    );
    await stage.finish(run);
    const woken = await key.next();
    const seen = [
      await woken.client.list(metadataOf(Secret), { owner: run.object }),
      await woken.client.get(metadataOf(Secret), "s", { live: true }),
      await woken.client.patch(Secret, "s", { metadata: { labels: { a: "b" } } }),
      await woken.client.patch(Secret, "s", { type: 5 }).catch(({ message }) => message),
      await woken.client
        .patch(Secret, "s", [{ op: "add", path: "/immutable", value: "x" }])
        .catch(({ message }) => message),
      await woken.client
        .patch(Secret, "s", [{ op: "copy", from: "/data/k", path: "/metadata/labels/a~1b~1c" }])
        .catch(({ message }) => message),
    ];
    const asked = await woken.client.get(Secret, "s");
    expect(asked.data.k).toBe(encoded);
    await woken.do("log.info", "found", { asked });
    await stage.finish(woken);
    await eventually(() => stage.env.logs.some(({ message }) => message === "found")).toBe(true);
    const cache = stage.env.relay.watches().flatMap((watch) => [...watch.all()].map(({ text }) => text));
    const everything = JSON.stringify([seen, cache, stage.env.logs, stage.env.runs(), stage.link.sent()]);
    expect(stage.link.sent()).toContain('"kind":"Secret","metadata"');
    expect(everything).not.toMatch(new RegExp(`${plain}|${encoded}`));
  });
});

describe("rule 9: clusters are strangers to each other", () => {
  test("webhooks are signed as Standard Webhooks specifies", async () => {
    const [generation, secret] = (await stage.env.relayOptions.credential()).split(".");
    const reference = new Webhook(secret);
    expect(reference.verify("{}", await signedHeaders(await ours(), "{}"))).toEqual({});
    const now = new Date();
    const headers = {
      "webhook-id": "m",
      "webhook-timestamp": String(Math.floor(now / 1000)),
      "webhook-signature": `v1,old ${reference.sign("m", now, head())}`,
      "outrigger-generation": generation,
    };
    expect((await post(head(), { headers })).status).toBe(200);
  });

  test("a missing, wrong, stale or altered signature is refused before any Durable Object is touched", async () => {
    const { miniflare } = stage.env.worker;
    const stranger = await enrol("stranger");
    const objects = () =>
      Promise.all(
        ["ClusterHub", "Reconciler"].map(async (name) => (await miniflare.listDurableObjectIds(name)).length),
      );
    await stage.env.settle();
    const before = await objects();
    const body = head() + delivery("forged");
    const [, secret] = (await stage.env.relayOptions.credential()).split(".");
    const then = new Date(Date.now() - 600_000);
    const stale = {
      "webhook-id": "m",
      "webhook-timestamp": String(Math.floor(then / 1000)),
      "webhook-signature": new Webhook(secret).sign("m", then, body),
    };

    for (const [options, cause] of [
      [{ headers: { "webhook-signature": "" } }, "not signed"],
      [{ credential: stranger }, "the signature is wrong"],
      [{ cluster: "nobody" }, "the signature is wrong"],
      [{ headers: { "outrigger-generation": "99" } }, "the signature is wrong"],
      [{ signed: head() }, "the signature is wrong"],
      [{ headers: stale }, "check the clock"],
    ]) {
      expect(await post(body, options)).toEqual({ status: 401, text: expect.stringContaining(cause) });
    }
    expect((await fetch(route("test", "events"), { method: "POST", body })).status).toBe(401);
    expect((await fetch(route("test", "tunnel"))).status).toBe(401);
    await expect(dial("test", stranger)).rejects.toThrow("401");
    expect(await objects()).toEqual(before);
  });

  test("a replayed batch changes nothing, even once its key has been evicted", async () => {
    stage.link.recording = true;
    const { key, run } = await stage.begin(Widget, "a");
    await stage.finish(run);
    const [line] = stage.link
      .sent()
      .split("\n")
      .filter((one) => one.startsWith('{"delivery"') && one.includes(stage.namespace));
    const replay = () => post(`${head()}${line}\n`);
    expect(answers(await replay())).toMatchObject([{ ack: { outcome: "lost", error: "a newer run has been here" } }]);

    await stage.env.evict("widget", stage.key("a"));
    const replayed = replay();
    const ghost = await key.next();
    await expect(ghost.client.create(ConfigMap, { metadata: { name: "m" } })).rejects.toThrow(
      "no longer accepts this run",
    );
    await expect(ghost.store.set({ value: 1 })).rejects.toThrow("no longer accepts this run");
    ghost.end({ result: "requeueAfter", arg: "1h" });
    expect(answers(await replayed)).toMatchObject([{ ack: { outcome: "lost" } }]);
    expect(await stage.env.storage("widget", stage.key("a"))).toBeUndefined();
  });

  test("stored state refuses a run older than the one that wrote it", async () => {
    const { run } = await stage.begin(Widget, "a");
    await run.store.set({ value: 1 });
    await stage.finish(run);
    await stage.env.evict("widget", stage.key("a"));
    expect(answers(await post(head() + delivery("a")))).toMatchObject([
      { ack: { outcome: "lost", error: "a newer run has been here" } },
    ]);
    expect(await stage.env.storage("widget", stage.key("a"))).toContain("value");
  });

  test("a run from an epoch that no hub can have given is refused, or it would lock its key for good", async () => {
    const forged = delivery("a", { run: { epoch: 2 ** 52, count: 1 } });
    expect(answers(await post(head() + forged))).toMatchObject([{ ack: { error: "no hub gave this epoch" } }]);
  });

  test("the hub challenges each socket, and an answer fits only its own nonce", async () => {
    const credential = await enrol("challenged");
    const [first, second, third] = [
      await dial("challenged", credential),
      await dial("challenged", credential),
      await dial("challenged", credential),
    ];
    second.hello(await signChallenge(credential, first.nonce));
    expect(await second.closed).toEqual([4401, "the challenge was not met"]);
    third.socket.send(encodeFrame({ claim: true }));
    expect(await third.closed).toEqual([4401, "the challenge was not answered"]);
    first.socket.close();
  });

  test("revoking a credential closes its sockets and refuses its webhooks, and its generation never returns", async () => {
    const credential = await enrol("revoked");
    const { hello, nonce, closed, socket } = await dial("revoked", credential);
    hello(await signChallenge(credential, nonce));
    await once(socket, "message");
    const hubs = await stage.env.worker.miniflare.getDurableObjectNamespace("CLUSTER_HUB");
    await hubs.get(hubs.idFromName("revoked/0")).remove();
    expect(await closed).toEqual([4401, "this credential has been revoked"]);
    expect((await enrol("revoked")).generation).toBeGreaterThan(credential.generation);
    await expect(dial("revoked", credential)).rejects.toThrow("401");
    await eventually(async () => (await post(head({ revision: 0 }), { cluster: "revoked", credential })).status).toBe(
      401,
    );
  });

  test("admin routes need the admin token, and health needs none", async () => {
    const status = async (path, authorization = "") =>
      (await fetch(stage.env.worker.url + path, { headers: { authorization } })).status;
    const token = `Bearer ${stage.env.worker.adminToken}`;
    for (const path of ["/v1/clusters", "/metrics"]) {
      expect([await status(path), await status(path, `${token}x`), await status(path, token)]).toEqual([401, 401, 200]);
    }
    expect(await status("/healthz")).toBe(200);
  });

  test("a Worker without its secrets, or with malformed settings, refuses to serve and says why", async () => {
    const stateDirectory = `${stage.env.controlPlane.directory}/bare`;
    const worker = await startWorker({
      entry: "test/fixtures/greeting.ts",
      stateDirectory,
      vars: { OUTRIGGER_SECRET: undefined },
    });
    try {
      const refusal = () => worker.admin("GET", "/healthz");
      await expect(refusal()).rejects.toThrow(/503.*OUTRIGGER_SECRET is missing.*wrangler secret put/);
      await worker.deploy({ vars: { OUTRIGGER_SECRET: "short" } });
      await expect(refusal()).rejects.toThrow("OUTRIGGER_SECRET is too short");
      await worker.deploy({ vars: { OUTRIGGER_SECRET: "s".repeat(32), OUTRIGGER_SETTINGS: { greting: {} } } });
      await expect(refusal()).rejects.toThrow("but the controllers are greeting");
    } finally {
      await worker.stop();
    }
  });
});

describe("rule 10: what the other side does not know harms nothing", () => {
  test("unknown fields are ignored, and a malformed item harms no other", async () => {
    const items = [
      delivery("a", { future: 1 }),
      encodeFrame({ future: {} }),
      "not json\n",
      delivery("a/b"),
      delivery("é".repeat(510)),
      encodeFrame({ delivery: { key: 5 } }),
    ];
    expect(answers(await post(head({ future: 1 }) + items.join("")))).toMatchObject([
      { ack: { outcome: "success" } },
      { ack: { error: "the item is neither a delivery nor a mapping" } },
      { ack: { error: "malformed message: its head is not JSON" } },
      { ack: { outcome: "terminal", error: "the key is not a valid name" } },
      { ack: { outcome: "terminal", error: "the key is over 1024 bytes" } },
      { ack: { error: expect.stringContaining("malformed message: delivery.key") } },
    ]);
  });

  test("a malformed or oversized batch is refused with the cause", async () => {
    expect(await post("{}\t\n")).toEqual({ status: 400, text: expect.stringContaining("malformed message: protocol") });
    const size = LIMITS.bodyBytes + 1;
    const sending = request(route("test", "events"), {
      method: "POST",
      headers: { ...(await signedHeaders(await ours(), "")), "content-length": size },
    });
    // The refusal comes before the body has been sent.
    sending.on("error", () => {}).write("x");
    expect((await once(sending, "response"))[0].statusCode).toBe(413);
    sending.destroy();
  });

  test("the relay answers a call or a question that it does not know with an error, and carries on", async () => {
    const replies = linesOf(
      await answerMessage(`${encodeFrame({ op: "future" })}${encodeFrame({ op: "confirm", future: 1 })}`, async () => ({
        head: {},
        body: "",
      })),
    );
    expect(replies).toEqual([expect.stringContaining("malformed message: op"), "{}\t"]);
    expect(await answerQuestion({}, { about: "future" })).toContain("error");
  });

  test("with the Worker away, what the relay holds is bounded by objects, not events", async () => {
    await stage.create(Widget, "a");
    await stage.settle();
    stage.link.block();
    for (let i = 0; i < 100; i++) await stage.patch(Widget, "a", { spec: { text: String(i) } });
    await catchUp(stage.env.api, stage.env.relay);
    expect(stage.env.relay.status().controllers.find(({ name }) => name === "widget").queued).toBeLessThanOrEqual(1);
    stage.link.restore();
    await stage.settle();
    expect(stage.runs("widget", "a").filter(({ outcome }) => outcome === "success")).toMatchObject([
      {},
      { causes: [{ type: "update" }] },
    ]);
  });
});

describe("permissions", () => {
  test("a missing one is named with its verb and resource, stops only its controllers, and never reads as empty", async () => {
    const { env } = stage;
    const { kubeconfig } = await withDeclaredPermissions(env);
    await stage.useRelay({ kubeconfig });
    const { run } = await stage.begin(Widget, "a");
    await expect(run.client.list(Pod)).rejects.toMatchObject({
      reason: "Forbidden",
      message: expect.stringContaining('cannot list resource "pods"'),
    });
    await stage.finish(run);

    const { rules } = JSON.parse(await env.kubectl("get", "clusterrole", "relay", "-o", "json"));
    const role = (kept) =>
      env.kubectl("patch", "clusterrole", "relay", "--type=merge", "-p", JSON.stringify({ rules: kept }));
    await role(rules.filter(({ resources }) => resources[0] !== "deployments"));
    // The API server's authorizer learns of a role from a watch.
    const asRelay = () => env.kubectl("get", "deployments", "-A", "--kubeconfig", kubeconfig);
    await eventually(() => asRelay().catch(String)).toContain("forbidden");
    await env.restartRelay();
    await eventually(() => env.logs.map(({ message }) => message)).toContainEqual(
      expect.stringContaining("cannot list deployments.apps"),
    );
    await stage.create(Widget, "blocked");
    await stage.create(Note, "free", {}, { labels: { patient: "yes" } });
    await stage.settle();
    expect([stage.runs("widget", "blocked").length, stage.runs("patient", "free").length]).toEqual([0, 1]);
    await role(rules);
    await eventually(() => stage.runs("widget", "blocked")).toHaveLength(1);
  });
});
