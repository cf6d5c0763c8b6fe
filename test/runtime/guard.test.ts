import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { defineKind, deletionGuard, metadataOf, ownerReference } from "../../src/index.ts";
import { Secret } from "../../src/kinds.ts";
import { type Environment, startEnvironment } from "../../src/testing/index.ts";
import { reconcileOnce } from "../../src/testing/reconcile-once.ts";
import { eventually } from "../support/eventually.ts";
import { withDeclaredPermissions } from "../support/scenarios.ts";
import { App, FINALIZER, Tier } from "./guard-kinds.ts";

let env: Environment;
beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/runtime/guard-worker.ts",
    crds: [App, Tier],
    beforeRelay: withDeclaredPermissions,
  });
});
afterAll(() => env?.stop());

async function guardedSecret({ name = "creds", finalizers = [FINALIZER] } = {}) {
  const namespace = await env.namespace();
  const key = { namespace, name };
  const secret = await env.client.create(Secret, { metadata: { ...key, finalizers } });
  const current = async () => (await env.client.get(Secret, key))?.metadata.finalizers;
  return {
    namespace,
    key,
    secret,
    current,
    app: (app, spec, metadata = {}) =>
      env.client.create(App, { metadata: { namespace, name: app, ...metadata }, spec }),
    delete: () => env.client.delete(Secret, key),
    released: () => eventually(current).toBeUndefined(),
    async held() {
      await env.settle({ namespace });
      expect(env.runs({ controller: "secret-guard", namespace }).at(-1)).toMatchObject({ outcome: "success" });
      expect(await current()).toContain(FINALIZER);
    },
  };
}

describe.concurrent("a deletion guard", () => {
  test("holds a target until its last referrer is deleted or stops referring, with no timer", async () => {
    const s = await guardedSecret();
    const first = await s.app("a", { secretName: "creds" });
    const second = await s.app("b", { mounts: [{ name: "other" }, { name: "creds" }] });
    await s.delete();
    await s.held();
    await env.client.delete(App, first);
    await s.held();
    await env.client.patch(App, second, { spec: { mounts: [{ name: "other" }] } });
    await s.released();
    expect(env.runs({ namespace: s.namespace }).filter((run) => run.requeueAfterMs)).toEqual([]);
  });

  test("leaves a live target alone, and does not even run for it", async () => {
    const s = await guardedSecret();
    await env.client.delete(App, await s.app("a", { secretName: "creds" }));
    await env.settle({ namespace: s.namespace });
    expect(env.runs({ namespace: s.namespace })).toEqual([]);
    await env.reconcile("secret-guard", s.key);
    expect(await s.current()).toEqual([FINALIZER]);
  });

  test("counts a referrer that is terminating and fails its schema", async () => {
    const s = await guardedSecret({ name: "a-long-name" });
    const app = await s.app("a", { secretName: "a-long-name" }, { finalizers: ["example.com/slow"] });
    await Promise.all([env.client.delete(App, app), s.delete()]);
    await s.held();
    await env.client.patch(App, app, { metadata: { finalizers: null } });
    await s.released();
  });

  test("ignores referrers that the target owns, and those in other namespaces", async () => {
    const [s, elsewhere] = [await guardedSecret(), await guardedSecret()];
    await s.app("a", { secretName: "creds" }, { ownerReferences: [ownerReference(s.secret)] });
    await elsewhere.app("a", { secretName: "creds" });
    await s.delete();
    await s.released();
  });

  test("removes only its own finalizer, and retries a failure", async () => {
    const s = await guardedSecret({ finalizers: ["example.com/a", FINALIZER, "example.com/b"] });
    env.faults.onWrite(({ namespace }) => namespace === s.namespace, { status: 503 });
    await s.delete();
    await eventually(s.current).toEqual(["example.com/a", "example.com/b"]);
    expect(env.runs({ namespace: s.namespace })[0].outcome).toBe("error");
  });

  test("looks in every namespace for the referrers of a target that has none", async () => {
    const tier = await env.client.create(Tier, { metadata: { name: "gold", finalizers: [FINALIZER] } });
    const app = await (await guardedSecret()).app("a", { tier: "gold" });
    await env.client.delete(Tier, tier);
    await eventually(() => env.runs({ controller: "tier-guard" })[0]).toMatchObject({ outcome: "success" });
    expect(await env.client.get(Tier, tier)).toBeDefined();
    await env.client.delete(App, app);
    await eventually(() => env.client.get(Tier, tier)).toBeUndefined();
  });
});

test("a deletion guard holds on for a referrer that its cache has not seen yet", async () => {
  const s = await guardedSecret();
  // Releases are refused at first, which leaves a terminating target with no referrer in the cache.
  const refusals = { on: true };
  for (let count = 0; count < 20; count++) {
    env.faults.onWrite(({ namespace }) => refusals.on && namespace === s.namespace, { status: 503 });
  }
  await s.delete();
  await eventually(() => env.runs({ namespace: s.namespace })[0]?.outcome).toBe("error");

  env.faults.delayWatches(Number.POSITIVE_INFINITY);
  const app = await s.app("a", { secretName: "creds" });
  expect(await env.reconcile("secret-guard", s.key)).toMatchObject({ outcome: "success", writes: [] });
  refusals.on = false;
  env.faults.delayWatches(0);
  await env.client.delete(App, app);
  await s.released();
});

const use = { referrer: App, finalizer: FINALIZER, fields: ["spec.secretName"] };
const guardOf = (...referrers) => deletionGuard({ name: "g", target: Secret, referrers });

test("a kind of referrer that is not served holds a target only with `optional: false`", async () => {
  const referrer = defineKind({ group: "example.com", version: "v1", kind: "Absent" });
  const absent = { ...use, referrer, finalizer: "example.com/absent" };
  const s = await guardedSecret({ finalizers: [absent.finalizer] });
  await s.delete();
  const runOnce = (guard) => reconcileOnce(env.api, new Map(), guard, s.key, {});
  const run = await runOnce(guardOf({ ...absent, optional: false }));
  expect(run).toMatchObject({ outcome: "error", error: expect.stringContaining("is its CRD installed?") });
  expect(await s.current()).toEqual([absent.finalizer]);
  await runOnce(guardOf(absent));
  expect(await s.current()).toBeUndefined();
});

test.each([
  [{ fields: [] }, "must say where each App names its Secret"],
  [{ finalizer: "in-use" }, "domain/name"],
  [{ referrer: Tier }, "Tier has no namespace"],
  [{ referrer: metadataOf(App) }, "pass the whole App kind"],
])("a mistaken declaration is refused: %#", (mistake, message) => {
  expect(() => guardOf({ ...use, ...mistake })).toThrow(message);
});

test.each([use, { ...use, referrers: [use] }, { referrers: [] }])("referrers must be listed: %#", (shape) => {
  expect(() => deletionGuard({ name: "g", target: Secret, ...shape })).toThrow(
    "`referrers: [{ referrer, finalizer, fields, optional: false }]`",
  );
});

test("a guard releases nothing while its referrers are installed in another version only, and says why", async () => {
  const other = await startEnvironment({ worker: "test/runtime/guard-other-version-worker.ts", crds: [App] });
  onTestFinished(other.stop);
  const key = { namespace: "default", name: "creds" };
  await other.client.create(App, { metadata: key, spec: { secretName: key.name } });
  await other.client.create(Secret, { metadata: { ...key, finalizers: [FINALIZER] } });
  await other.client.delete(Secret, key);
  const guard = () => other.relay.status().controllers[0];
  await eventually(() => other.runs().length + guard().problems.length).toBeGreaterThan(0);
  expect((await other.client.get(Secret, key))?.metadata.finalizers).toEqual([FINALIZER]);
  expect(guard()).toMatchObject({
    state: "waiting",
    problems: [{ message: expect.stringContaining("it is installed in other versions only") }],
  });
});
