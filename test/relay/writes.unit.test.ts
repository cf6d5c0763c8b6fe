import { expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { createCache } from "../../src/relay/cache/cache.ts";
import { eventId } from "../../src/relay/cache/echoes.ts";
import { OwnerChecks } from "../../src/relay/run/owners.ts";
import { ActiveRun, Fence } from "../../src/relay/run/run.ts";
import { RunWriter } from "../../src/relay/run/writes.ts";
import { virtualClock } from "../support/virtual-clock.ts";

function setUp(answer = () => "11", { trustsApplyReplies, deletionTimestamp, dryRun } = {}) {
  const clock = virtualClock();
  const sent = [];
  const audited = [];
  const api = {
    async request(request) {
      sent.push(request);
      const metadata = { namespace: "n", name: "m", uid: "u", resourceVersion: answer(), deletionTimestamp };
      return { status: 200, text: JSON.stringify({ kind: "ConfigMap", metadata, data: { text: request.method } }) };
    },
  };
  const link = { connected: true, hasLease: true, leased: () => link.hasLease };
  const fence = new Fence(link, clock);
  const cache = createCache({ api, clock });
  const stopped = new AbortController().signal;
  const writer = new RunWriter({
    api,
    cache,
    clock,
    fence,
    stopped,
    limits: {},
    timing: { write: 30_000 },
    audit: (_run, _action, fields) => audited.push(fields),
  });
  const controller = {
    spec: { name: "c", formerManagers: [], ignoreOwnWrites: true, trustsApplyReplies, dryRun },
    ownWrites: { writerOf: (key) => key, foretell() {} },
  };
  const run = new ActiveRun({ epoch: 1, count: 1 }, controller, "n/a", {}, 0);
  fence.admit(run);
  const write = (call = {}, body = {}) =>
    writer.write(run, {
      head: { op: "write", verb: "merge", resource: ConfigMap, namespace: "n", name: "m", fieldManager: "c", ...call },
      body: JSON.stringify(body),
    });
  return { clock, sent, audited, link, fence, cache, run, write };
}

test("a write waits for a lease that slow heartbeats let lapse, and is not sent without one", async () => {
  const { clock, sent, link, write } = setUp();
  link.hasLease = false;
  const reply = write();
  await clock.run(3000);
  expect(sent).toEqual([]);
  link.hasLease = true;
  await clock.run(20);
  expect([(await reply).head, sent.length]).toEqual([{}, 1]);
});

test.for([
  ["its run is cut off", ({ fence, run }) => fence.cutOff(run)],
  ["the tunnel closes", ({ link }) => Object.assign(link, { connected: false })],
])("a write that waits for the lease is refused when %s", async ([, fault]) => {
  const parts = setUp();
  parts.link.hasLease = false;
  const reply = parts.write();
  await parts.clock.run(100);
  fault(parts);
  await parts.clock.run(20);
  expect([(await reply).head, parts.sent]).toEqual([{ fenced: true }, []]);
});

test("a write with no answer holds its key until the API server's timeout has passed", async () => {
  const { clock, run, write } = setUp(() => {
    throw new ApiError({ code: 0, reason: "UnknownOutcome", message: "socket closed" });
  });
  await expect(write()).rejects.toMatchObject({ reason: "UnknownOutcome" });
  let freedAt;
  run.sideEffects.then(() => {
    freedAt = clock.now();
  });
  await clock.run(60_000);
  expect(freedAt).toBe(30_000);
});

test.for([
  ["a conditional write that made a new version", { conditional: true }, "10", true],
  ["a create", { verb: "create", conditional: true }, undefined, true],
  ["a conditional write that changed nothing", { conditional: true }, "11", false],
  ["a write whose precondition is empty", { verb: "update", conditional: true }, "", false],
  ["a write with no precondition", {}, undefined, false],
])("whether the event after %s is the writer's alone", async ([, call, resourceVersion, alone]) => {
  const { cache, write } = setUp();
  await write(call, { metadata: { resourceVersion } });
  expect(cache.echoes.isOnlyEchoOf(eventId(ConfigMap, "11"), "n/a")).toBe(alone);
});

test.for([
  ["an apply whose reply is trusted", { trustsApplyReplies: true }, "apply", true],
  ["a patch where applies are trusted", { trustsApplyReplies: true }, "merge", false],
  ["a trusted apply to what is being deleted", { trustsApplyReplies: true, deletionTimestamp: "now" }, "apply", false],
  ["an apply under `ignoreOwnWrites` alone", {}, "apply", false],
])("whether the event of %s, with no precondition, is no news to its key", async ([, given, verb, expected]) => {
  const { cache, run, write } = setUp(undefined, given);
  await write({ verb });
  expect(cache.echoes.isOnlyEchoOf(eventId(ConfigMap, "11"), run.writer)).toBe(expected);
});

test("the audit line of a dry run names the object, and holds none of the content that would change", async () => {
  const { audited, run, write } = setUp(undefined, { dryRun: true });
  await write();
  expect(run.writes[0].fields).toMatchObject([{ path: "data.text", after: '"PATCH"' }]);
  expect(audited).toMatchObject([{ name: "m", dryRun: true }]);
  expect(JSON.stringify(audited)).not.toContain("PATCH");
});

test("creates that are made together share one read of their owner, and a later one gets its own", async () => {
  const answers = [{ uid: "u" }, { uid: "u", deletionTimestamp: "now" }, { uid: "namesake" }];
  const read = async () => ({ body: JSON.stringify({ metadata: answers.shift() }) });
  const checks = new OwnerChecks();
  const confirm = () => checks.confirm([{ uid: "u", query: {} }], read);
  await Promise.all([confirm(), confirm()]);
  expect(answers).toHaveLength(2);
  while (answers.length > 0) await expect(confirm()).rejects.toMatchObject({ reason: "OwnerInDoubt" });
});
