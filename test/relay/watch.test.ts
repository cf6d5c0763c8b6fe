// Faults that a real API server does not produce on demand, staged by a scripted one.
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/apiserver/api-server.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { createCache } from "../../src/relay/cache/cache.ts";
import { systemClock } from "../../src/relay/clock.ts";
import { eventually } from "../support/eventually.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const object = (name, resourceVersion, uid = name) => ({ metadata: { namespace: "n", name, uid, resourceVersion } });
const event = (type, body) => `${JSON.stringify({ type, object: body })}\n`;

async function scriptedServer() {
  const queue = [];
  const server = createServer((request, response) => {
    const json = (status, body, headers) => response.writeHead(status, headers).end(JSON.stringify(body));
    queue.push({
      query: Object.fromEntries(new URL(request.url, "http://x").searchParams),
      authorization: request.headers.authorization,
      at: Date.now(),
      response,
      json,
      list: (resourceVersion, items, token) => json(200, { metadata: { resourceVersion, continue: token }, items }),
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const directory = await mkdtemp(join(tmpdir(), "outrigger-watch-"));
  const [kubeconfig, tokenFile] = [join(directory, "config"), join(directory, "token")];
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true };
  const contexts = [{ name: "c", context: { cluster: "c", user: "u" } }];
  await writeFile(tokenFile, "first\n");
  await writeFile(
    kubeconfig,
    JSON.stringify({ clusters: [{ name: "c", cluster }], users: [{ name: "u", user: { tokenFile } }], contexts }),
  );
  const api = await connect({ kubeconfig });
  onTestFinished(async () => {
    await api.close();
    server.close().closeAllConnections();
    await rm(directory, { recursive: true });
  });
  return {
    api,
    tokenFile,
    queue,
    server,
    next: () => eventually(() => queue.shift(), { message: "a request" }).toBeTruthy(),
  };
}

/** An informer that has listed `a` and `b` at version 10, and its first watch. */
async function watching(timing = {}, clock = systemClock) {
  const { api, next } = await scriptedServer();
  const changes = [];
  const cache = createCache({
    api,
    clock,
    log() {},
    timing: { watchStall: 60_000, rewindCheck: 60_000, ...timing },
  });
  const informer = cache.acquire(
    { resource: ConfigMap, managers: [] },
    { onChange: ({ type, entry }) => changes.push(`${type} ${entry.name}`), onProgress() {} },
  );
  onTestFinished(informer.release);
  (await next()).list("10", [object("a", "1")], "more");
  const second = await next();
  expect(second.query.continue).toBe("more");
  second.list("10", [object("b", "2")]);
  const watch = await next();
  expect(watch.query).toMatchObject({ watch: "true", resourceVersion: "10", allowWatchBookmarks: "true" });
  expect(changes.splice(0)).toEqual(["create a", "create b"]);
  /** Answers the check that the server has not gone back in time, and gives the request that follows. */
  async function afterCheck(version = "99") {
    const check = await next();
    expect(check.query).toEqual({ limit: "1" });
    check.list(version, []);
    return next();
  }
  return { cache, informer, changes, next, afterCheck, watch };
}

test("a bookmark moves the cursor and wakes nobody, and a line that was cut off is asked for again", async () => {
  const { changes, afterCheck, watch } = await watching();
  watch.response.end(
    event("BOOKMARK", { metadata: { resourceVersion: "20" } }) + event("ADDED", object("c", "21")).slice(0, 30),
  );
  expect((await afterCheck()).query).toMatchObject({ watch: "true", resourceVersion: "20" });
  expect(changes).toEqual([]);
});

test.for([
  ["HTTP 410", (watch) => watch.json(410, { reason: "Expired" })],
  ["an ERROR event with 410", (watch) => watch.response.end(event("ERROR", { code: 410, reason: "Expired" }))],
  [
    "a version ahead of the server",
    (watch) => watch.json(504, { reason: "Timeout", details: { causes: [{ reason: "ResourceVersionTooLarge" }] } }),
  ],
  [
    "an event that etcd can no longer supply",
    (watch) => watch.response.end(event("ERROR", { code: 500, message: "etcd event received with PrevKv=nil" })),
  ],
  ["a version that the server cannot use", (watch) => watch.json(400, { reason: "BadRequest" })],
  ["a broken connection, behind which etcd may have been restored", (watch) => watch.response.destroy()],
  ["a malformed event", (watch) => watch.response.write("{nonsense\n")],
])("after %s it lists again, and infers deletions by name and uid", async ([, fault]) => {
  const { changes, next, watch, informer } = await watching();
  fault(watch);
  const list = await next();
  expect([list.query.watch, list.query.resourceVersion, informer.current]).toEqual([undefined, undefined, false]);
  list.list("30", [object("b", "25", "another"), object("c", "26")]);
  expect((await next()).query.resourceVersion).toBe("30");
  expect(changes).toEqual(["delete a", "delete b", "create b", "create c"]);
});

test.for([403, 503, 504])("after a %i it watches again from where it was", async (code) => {
  const { afterCheck, watch } = await watching();
  watch.json(code, {});
  expect((await afterCheck()).query).toMatchObject({ watch: "true", resourceVersion: "10" });
});

test("a list whose token expires starts over, and deletes nothing on the strength of a part", async () => {
  const { changes, next, cache } = await watching();
  cache.relist();
  (await next()).list("30", [object("a", "1")], "more");
  (await next()).json(410, { reason: "Expired", metadata: { continue: "inconsistent" } });
  const again = await next();
  expect(again.query.continue).toBeUndefined();
  again.list("40", [object("a", "1"), object("b", "2")]);
  await next();
  expect(changes).toEqual([]);
});

test.for([
  ["ends", {}, (watch) => watch.response.end(event("BOOKMARK", { metadata: { resourceVersion: "20" } }))],
  [
    "stays open and silent",
    { rewindCheck: 200 },
    (watch, clock) => {
      watch.response.flushHeaders();
      clock.advance(200);
    },
  ],
])("a server that has gone back in time is listed again, when the watch %s", async ([, timing, fault]) => {
  const clock = virtualClock();
  const { changes, next, afterCheck, watch } = await watching(timing, clock);
  fault(watch, clock);
  const list = await afterCheck("5");
  expect(list.query).toEqual({ limit: "100" });
  // The restored server has given an old version's number to another change.
  list.list("5", [{ ...object("a", "1"), data: { changed: "yes" } }]);
  expect((await next()).query).toMatchObject({ watch: "true", resourceVersion: "5" });
  expect(changes).toEqual(["delete b", "update a"]);
});

test("a proxy's own JSON is not taken for an empty list", async () => {
  const { changes, next, cache, informer } = await watching();
  cache.relist();
  (await next()).json(200, { message: "down for maintenance" });
  await next();
  expect([changes, informer.size, informer.problem.message]).toEqual([[], 2, expect.stringContaining("is not a list")]);
});

test("a watch that stalls is opened again from where it was", async () => {
  const { afterCheck, watch } = await watching({ watchStall: 1000 });
  watch.response.write(event("MODIFIED", object("a", "11")));
  expect((await afterCheck()).query).toMatchObject({ watch: "true", resourceVersion: "11" });
});

test("a 429 is tried again no sooner than its Retry-After, even for a write", async () => {
  const { api, next } = await scriptedServer();
  const sent = api.request({ method: "POST", path: "/x", body: "{}" });
  const first = await next();
  first.json(429, { reason: "TooManyRequests" }, { "retry-after": "1" });
  const second = await next();
  expect(second.at - first.at).toBeGreaterThanOrEqual(1000);
  second.json(429, { reason: "TooManyRequests" }, { "retry-after": "120" });
  await expect(sent).rejects.toMatchObject({ reason: "TooManyRequests", retryAfterMs: 120_000 });
});

test("after a 401 the token is read again", async () => {
  const { api, next, tokenFile } = await scriptedServer();
  const sent = api.request({ path: "/x" });
  const first = await next();
  await writeFile(tokenFile, "second\n");
  first.json(401, {});
  const second = await next();
  second.json(200, {});
  expect([first.authorization, second.authorization, (await sent).status]).toEqual([
    "Bearer first",
    "Bearer second",
    200,
  ]);
});

test("a write is unknown if its connection broke, and surely undone if it never had one", async () => {
  const { api, next, server, queue } = await scriptedServer();
  const write = () => api.request({ method: "POST", path: "/x", body: "{}" }).catch(({ reason }) => reason);
  const broken = write();
  (await next()).response.destroy();
  expect([await broken, queue]).toEqual(["UnknownOutcome", []]);
  server.close().closeAllConnections();
  expect(await write()).toBe("Unavailable");
});
