// Restores the golden backup to Workers that have no cluster.
import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { parseCredential, signedHeaders, TUNNEL_BODY } from "../../src/protocol/signing.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { map } from "../placements/support.ts";
import { eventually } from "../support/eventually.ts";
import { commandsFor, emptyWorker, KEY, scratchFile } from "./support.ts";

const GOLDEN = "test/golden/backup-1.bin";
const golden = JSON.parse(readFileSync("test/golden/backup-1.json", "utf8"));
const RESTORE = ["restore", "--from", GOLDEN];

async function fresh(options?) {
  const worker = await emptyWorker({ timing: { clusterCache: 0 }, ...options });
  return { worker, ...commandsFor(worker) };
}

const statusFor = async ({ url }, token, path = "/v1/clusters", method = "GET") =>
  (await fetch(url + path, { method, headers: { authorization: `Bearer ${token}` } })).status;

/** The HTTP status with which the Worker answers the relay of `canary`. */
async function answerToRelay({ url }) {
  const headers = await signedHeaders(await parseCredential(golden.credential), TUNNEL_BODY);
  const socket = new WebSocket(`${url}/v1/clusters/canary/tunnel`, { headers }).on("error", () => {});
  const status = await new Promise((resolve) =>
    socket.on("open", () => resolve(101)).on("unexpected-response", (_, { statusCode }) => resolve(statusCode)),
  );
  socket.terminate();
  return status;
}

async function expectWhole({ worker, json }) {
  expect(await json("placement", "history", "web")).toMatchObject(golden.history);
  expect((await json("placement", "list")).placements.map(({ name }) => name)).toEqual(golden.placements);
  for (const [id, cluster] of Object.entries(golden.clusters)) {
    expect(await worker.admin("GET", `/v1/clusters/${id}`)).toMatchObject(cluster);
  }
  for (const [name, key] of Object.entries(golden.stored)) {
    await eventually(async () => JSON.parse(await worker.inspect(name))).toEqual({ key, alarm: expect.any(Number) });
  }
  expect([await statusFor(worker, golden.token), await answerToRelay(worker)]).toEqual([200, 101]);
  expect((await json("audit")).entries.filter(({ action }) => action === "token revoke")).toHaveLength(1);
}

/** Passes requests on to a Worker. `alter` sees each answer's text, and may give a refusal to send in its place. */
async function proxyTo(worker, alter) {
  const server = createServer(async (request, response) => {
    const { host, connection, "content-length": _, ...headers } = request.headers;
    const body = request.method === "GET" ? undefined : await buffer(request);
    const answer = await fetch(worker.url + request.url, { method: request.method, headers, body });
    const text = await answer.text();
    const refusal = alter(text);
    const own = [...answer.headers].filter(([name]) => /outrigger|content-type/.test(name));
    response.writeHead(refusal?.status ?? answer.status, own.flat()).end(refusal ? '{"error":"cut"}' : text);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return commandsFor({ url: `http://127.0.0.1:${server.address().port}`, adminToken: worker.adminToken });
}

test("a wrong key or a damaged file changes nothing, and the golden backup restores whole, once", async () => {
  const target = await fresh();
  const { worker, exits, json } = target;
  const otherKey = commandsFor(worker, { OUTRIGGER_BACKUP_KEY: `${KEY}!` });
  expect(await otherKey.exits(1, ...RESTORE)).toContain("is not the key");
  const cut = scratchFile();
  writeFileSync(cut, readFileSync(GOLDEN).subarray(0, -1));
  expect(await exits(1, "restore", "--from", cut)).toContain("is cut short");
  expect((await json("audit")).entries).toEqual([]);

  expect(await json(...RESTORE)).toMatchObject({ clusters: 2, placements: 4, keys: 5, gaps: [], sameSecret: true });
  await expectWhole(target);
  expect(await exits(1, ...RESTORE)).toContain("has been restored to this Worker already");
});

test("a restore that is cut off after any request keeps relays out, and is finished by running it again", async () => {
  const target = await fresh();
  let [requests, cutAt] = [0, 0];
  // The Worker carries out the request whose answer is lost.
  const proxied = await proxyTo(target.worker, () => (++requests >= cutAt ? { status: 400 } : undefined));
  const answers = [];
  while (answers.at(-1) !== 101) {
    [requests, cutAt] = [0, cutAt + 1];
    expect(await proxied.exits(1, ...RESTORE)).toContain("cut");
    answers.push(await answerToRelay(target.worker));
    if (answers.length === 3) {
      expect(await target.exits(2, "backup", "--to", scratchFile())).toContain("has not been finished");
    }
  }
  expect(answers.filter((status) => status === 503).length).toBeGreaterThan(2);
  await expectWhole(target);
}, 240_000);

test("an answer that is lost on the way is asked for again", async () => {
  const target = await fresh();
  const seen = { steps: 0 };
  const isLost = (text) => text.includes("sealed") && seen.steps++ % 2 === 0;
  await (await proxyTo(target.worker, (text) => (isLost(text) ? { status: 502 } : undefined))).ok(...RESTORE);
  await expectWhole(target);
});

test("only the admin token may back up or restore, both are audited, and no answer shows what is stored", async () => {
  const { worker, ok, json } = await fresh({ vars: { OUTRIGGER_READ_TOKEN: "r".repeat(32) } });
  const secret = { ...map("web"), kind: "Secret", data: undefined, stringData: { password: "correct-horse" } };
  await placementMethods(worker).place("web", { clusters: {}, objects: [secret] });
  const actions = ["query", "pause", "reconcile", "configure", "enrol", "place", "deploy"];
  const { token } = await worker.admin("POST", "/v1/tokens", { name: "all", actions });
  for (const path of ["/v1/backup", "/v1/backup/1", "/v1/restore", "/v1/restore/1"]) {
    const statuses = [token, "r".repeat(32), "none"].map((one) => statusFor(worker, one, path, "POST"));
    expect(await Promise.all(statuses), path).toEqual([403, 401, 401]);
  }

  const file = scratchFile();
  const seen = [];
  await (await proxyTo(worker, (text) => void seen.push(text))).ok("backup", "--to", file);
  const sealed = seen.flatMap((text) => JSON.parse(text).sealed ?? []).map(atob);
  expect(sealed.length).toBeGreaterThan(1);
  const visible = [...seen, ...sealed, readFileSync(file, "latin1")].join();
  for (const text of ["correct-horse", btoa("correct-horse"), "password"]) expect(visible).not.toContain(text);
  await ok("restore", "--from", file, "--merge");
  expect((await json("audit")).entries.slice(0, 2)).toMatchObject([
    { action: "restore", token: "admin", status: 200 },
    { action: "backup", token: "admin", status: 200 },
  ]);
});

test("a Worker in use is refused, and a merge revives nothing that was revoked and overwrites nothing", async () => {
  const { worker, ok, exits, json } = await fresh();
  await ok("cluster", "add", "other");
  expect(await exits(1, ...RESTORE)).toContain("this Worker is not empty");
  expect(await statusFor(worker, worker.adminToken, "/v1/clusters/prod")).toBe(404);
  await ok(...RESTORE, "--merge");
  expect(await statusFor(worker, golden.token)).toBe(200);

  await ok("token", "revoke", "ci");
  await worker.admin("DELETE", "/v1/clusters/canary?force=true");
  await ok("cluster", "set", "prod", "--label", "since=yes");
  await worker.admin("POST", "/v1/clusters/prod/resume", { all: true, force: true });
  await placementMethods(worker).place("web", { clusters: {}, objects: [map("web", "newer")] });
  const newer = async () => [await json("placement", "history", "web"), (await json("cluster", "list")).clusters];
  const before = await newer();
  expect((await json(...RESTORE, "--merge")).remarks).toMatchObject({
    "revoked token": ["ci"],
    "revoked cluster": ["canary"],
    "kept cluster": ["prod"],
  });
  expect(await newer()).toEqual(before);
  expect([await statusFor(worker, golden.token), await answerToRelay(worker)]).toEqual([401, 401]);
});

test("another OUTRIGGER_SECRET is noticed, and an empty Worker's backup replaces none", async () => {
  const { worker, exits } = await fresh({ vars: {} });
  const file = scratchFile();
  copyFileSync(GOLDEN, file);
  expect(await exits(1, "backup", "--to", file)).toContain("the Worker is empty");
  expect(await exits(2, "restore", "--from", file)).toContain("another OUTRIGGER_SECRET");
  expect(await statusFor(worker, golden.token)).toBe(401);
});

test("placements near the largest size go through whole", async () => {
  const [old, next] = await Promise.all([fresh(), fresh()]);
  const names = ["a", "b", "c", "d", "e"];
  const spec = (name) => ({
    clusters: {},
    objects: Array.from({ length: 8 }, (_, i) => map(`${name}${i}`, `~${name}${i}😀"`.repeat(100_000))),
  });
  for (const name of names) await placementMethods(old.worker).place(name, spec(name));
  const file = scratchFile();
  await old.ok("backup", "--to", file);
  await next.ok("restore", "--from", file);
  for (const name of names) {
    await placementMethods(next.worker).place(name, { ...spec(name), objects: [...spec(name).objects, map("more")] });
    const diff = await next.ok("placement", "diff", name);
    expect([diff.includes("more"), diff.includes(`${name}0`), diff.length < 1000]).toEqual([true, false, true]);
  }
}, 240_000);
