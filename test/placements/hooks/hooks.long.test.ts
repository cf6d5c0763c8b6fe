// Helm's hooks, beside Kubernetes' own Job controller.
import { describe, expect, test } from "vitest";
import { ConfigMap, Job, PersistentVolumeClaim, Pod, Secret, ServiceAccount } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { job, object, on, startRunningFleet } from "./support.ts";

const { fleet, one, release, ok, run } = await startRunningFleet();
const settings = (version = "1") => object("ConfigMap", "settings", {}, { data: { version } });
const EVENTS = ["install", "upgrade", "rollback", "delete"].flatMap((change) => [`pre-${change}`, `post-${change}`]);

describe.concurrent("hooks", () => {
  test("each runs at its own event, once, and a test only when asked", async () => {
    const { name, placed, ran, remove, gone, get } = await release();
    const hooks = [...EVENTS, "test", "crd-install"].map((event) => job(event, "succeeds", on(event)));
    await placed([settings("1"), ...hooks]);
    await placed([settings("2"), ...hooks], { rollout: { tests: true } });
    await placed([settings("2"), ...hooks], { rollout: {} });
    await ok("placement", "undo", name, "--wait");
    await remove();
    await gone();
    expect(ran()).toEqual(EVENTS.toSpliced(4, 0, "test"));
    expect(await get(ConfigMap, "settings")).toBeUndefined();
    expect(
      await one.client.get(ConfigMap, { namespace: "default", name: `applyset.placement.${name}` }),
    ).toBeUndefined();
  });

  test("they go by weight and name, and are deleted as their annotations say", async () => {
    const { placed, ran, get } = await release();
    const brief = { ttlSecondsAfterFinished: 0 };
    await placed([
      settings(),
      job("a-late", "succeeds", on("pre-install", "hook-failed", 10), { ttlSecondsAfterFinished: 600 }),
      job("c-second", "succeeds", on("pre-install", undefined, 2), brief),
      job("b-first", "succeeds", on("pre-install", "hook-succeeded", 2)),
      object("ServiceAccount", "helper", on("pre-install", "before-hook-creation, hook-succeeded", -5)),
    ]);
    expect(ran()).toEqual(["b-first", "c-second", "a-late"]);
    expect([await get(Job, "b-first"), await get(ServiceAccount, "helper")]).toEqual([undefined, undefined]);
    expect((await get(Job, "a-late")).spec.ttlSecondsAfterFinished).toBe(600);
    await eventually(() => get(Job, "c-second")).toBeUndefined();
  });

  test.for(["Never", "OnFailure"])(
    "one that fails under %s halts with its log, and changes nothing",
    async (restart) => {
      const { placed, place, halted, get, message } = await release();
      const password = object("Secret", "db", {}, { stringData: { password: "hunter2-hunter2" } });
      await placed([settings("1"), password]);
      const spec = { ttlSecondsAfterFinished: 0, backoffLimit: restart === "Never" ? 0 : 30 };
      await place([settings("2"), password, job("migrate", "fails", on("pre-upgrade", "hook-failed"), spec, restart)]);
      const expected =
        /migrate: this pre-upgrade hook failed: BackoffLimitExceeded.*\[redacted\]\nno such table: users$/s;
      expect(await halted()).toMatch(expected);
      await eventually(() => get(Job, "migrate")).toBeUndefined();
      await one.settle();
      expect(await message()).toMatch(expected);
      expect((await get(ConfigMap, "settings")).data.version).toBe("1");
    },
  );

  test("retry runs the failed one again with what it needs, and not those that had succeeded", async () => {
    const { name, place, halted, ran, end, get } = await release();
    end(1);
    await place([
      settings(),
      object("ServiceAccount", "helper", on("pre-install", "hook-succeeded", -1)),
      job("backup", "succeeds", on("pre-install", "hook-succeeded")),
      job("migrate", "steered", on("pre-install", "hook-succeeded")),
    ]);
    await halted();
    await eventually(() => get(ServiceAccount, "helper")).toBeUndefined();
    end(undefined);
    await ok("placement", "retry", name);
    await eventually(ran).toEqual(["backup", "migrate", "migrate"]);
    expect(await get(ServiceAccount, "helper")).toBeDefined();
    end(0);
    await fleet.reaches(name, "complete");
    expect(ran()).toHaveLength(3);
  });

  test("an install that failed is still an install in the next revision", async () => {
    const { place, placed, halted, ran } = await release();
    const chart = (before, after) => [
      settings(),
      job("before", before, on("pre-install")),
      job("after", after, on("post-install")),
      job("upgraded", "succeeds", on("post-upgrade")),
    ];
    await place(chart("fails", "fails"));
    await halted();
    await place(chart("succeeds", "fails"));
    await halted();
    await placed(chart("succeeds", "succeeds"));
    expect(ran()).toEqual(["before", "before", "after", "after"]);
  });

  test("a new revision waits for a hook that is at work, and ends one that cannot start", async () => {
    const { name, place, message, end, get, ran } = await release();
    const chart = (hook, image) => [settings(), job(hook, image, on("pre-install", "hook-succeeded"))];
    await place(chart("stuck", "unpullable"));
    await eventually(() => get(Job, "stuck")).toBeDefined();
    await place(chart("slow", "steered"));
    await eventually(async () => (await get(Job, "slow")).status.ready).toBe(1);
    expect(await get(Job, "stuck")).toBeUndefined();
    await place(chart("next", "succeeds"));
    await eventually(message).toMatch(/slow.*still running/);
    end(0);
    await fleet.reaches(name, "complete");
    expect([ran(), await get(Job, "slow")]).toEqual([["slow", "next"], undefined]);
  });

  test("a hook is at work in its init containers too", async () => {
    const { name, place, message } = await release();
    const early = job("early", "unpullable", on("pre-install"));
    early.spec.template.spec.initContainers = [{ name: "migrate", image: "migrate" }];
    await place([settings(), early]);
    const [pod] = await eventually(() => one.client.list(Pod, { namespace: name })).toHaveLength(1);
    const report = (state) => {
      const initContainerStatuses = [
        { name: "migrate", image: "migrate", imageID: "", ready: false, restartCount: 0, state },
      ];
      return one.client.patch(Pod, pod, { status: { initContainerStatuses } }, { subresource: "status" });
    };
    await report({ running: {} });
    await one.settle();
    await place([settings()]);
    await eventually(message).toMatch(/early.*still running/);
    await report({ running: null, terminated: { exitCode: 0 } });
    await fleet.reaches(name, "complete");
  });

  test("a post hook does not wait for health, and what was dropped waits for the hook", async () => {
    const { name, placed, place, end, get, ran } = await release();
    await placed([object("ConfigMap", "old")]);
    await place([job("waits-for-schema", "steered"), job("schema", "steered", on("post-upgrade"))]);
    await eventually(() => ran().sort()).toEqual(["schema", "waits-for-schema"]);
    expect(await get(ConfigMap, "old")).toBeDefined();
    end(0);
    await fleet.reaches(name, "complete");
    expect(await get(ConfigMap, "old")).toBeUndefined();
  });

  test("a test that fails halts the rollout", async () => {
    const { place, halted } = await release();
    const { spec } = job("", "fails").spec.template;
    await place([settings(), object("Pod", "probe", on("test"), { spec })], { rollout: { tests: true } });
    expect(await halted()).toMatch(/probe: this test hook failed: .*exited with 1.*no such table/s);
  });

  test("none deletes a claim, a member, or what used to be a member", async () => {
    const { placed, get } = await release();
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const both = [
      object("PersistentVolumeClaim", "data", on("pre-install,pre-upgrade"), { spec }),
      object("ServiceAccount", "app", on("pre-install,pre-upgrade", "before-hook-creation,hook-succeeded")),
      object("ServiceAccount", "app"),
    ];
    const uids = async () =>
      (await Promise.all([get(PersistentVolumeClaim, "data"), get(ServiceAccount, "app"), get(Secret, "key")])).map(
        ({ metadata }) => [metadata.uid, metadata.deletionTimestamp],
      );
    await placed([...both, object("Secret", "key")]);
    const before = await uids();
    await placed([...both, object("Secret", "key", on("pre-install"))]);
    expect(await uids()).toEqual(before);
    expect((await get(ServiceAccount, "app")).metadata.annotations).not.toHaveProperty(["helm.sh/hook"]);
  });

  test("none runs for somebody else's objects, or replaces one, and taking them over is an upgrade", async () => {
    const { name, place, placed, halted, ran, get } = await release();
    await one.client.create(ConfigMap, { metadata: { namespace: name, name: "settings" } });
    const chart = [settings(), ...EVENTS.map((event) => job(event, "succeeds", on(event)))];
    await place(chart);
    expect(await halted()).toMatch(/settings exists and was not made by this set/);
    await placed(chart, { adopt: true });
    expect(ran()).toEqual(["pre-upgrade", "post-upgrade"]);

    const theirs = await one.client.create(Secret, { metadata: { namespace: name, name: "theirs" } });
    await place([settings(), object("Secret", "theirs", on("pre-upgrade"))]);
    expect(await halted()).toMatch(/theirs exists and was not made by this set/);
    expect((await get(Secret, "theirs")).metadata.uid).toBe(theirs.metadata.uid);
  });

  test("no uninstall hook runs for objects that are handed over or kept", async () => {
    const chart = [settings(), job("wipe", "succeeds", on("pre-delete,post-delete"))];
    const [renamed, kept] = [await release(), await release()];
    await renamed.placed(chart);
    const { uid } = (await renamed.get(ConfigMap, "settings")).metadata;
    await fleet.place("new-name", { clusters: {}, namespace: renamed.name, adopt: true, objects: chart });
    await fleet.reaches("new-name", "halted");
    await kept.placed(chart, { prune: "none" });
    for (const { remove, gone } of [renamed, kept]) await remove().then(gone);
    await fleet.reaches("new-name", "complete");
    expect((await renamed.get(ConfigMap, "settings")).metadata.uid).toBe(uid);
    expect([renamed.ran(), kept.ran()]).toEqual([[], []]);
  });
});

test("a delete hook that fails holds the deletion past its deadline, until it is retried or skipped", async () => {
  const { name, placed, get, ran, gone } = await release();
  await placed([settings(), job("uninstall", "fails", on("pre-delete"))], { rollout: { deadline: "4s" } });
  const deadline = Date.now() + 4000;
  const { code, stderr } = await run("placement", "delete", name, "--wait");
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/unremoved .*\n {4}\| .*\n {4}\| no such table.*--no-hooks/s),
  ]);
  await eventually(Date.now).toBeGreaterThan(deadline + 1000);
  expect((await run("placement", "retry", name, "--wait")).code).toBe(2);
  expect([ran(), Boolean(await get(ConfigMap, "settings"))]).toEqual([["uninstall", "uninstall"], true]);
  await ok("placement", "delete", name, "--no-hooks");
  await gone();
  expect([ran().length, await get(ConfigMap, "settings")]).toEqual([2, undefined]);
});

test("a hook runs once, although it ends while the relay is away", async () => {
  const { name, place, end, get, ran } = await release();
  await place([settings(), job("migrate", "steered", on("pre-install"), { ttlSecondsAfterFinished: 0 })]);
  await eventually(ran).toEqual(["migrate"]);
  await fleet.disconnect("one");
  end(0);
  await eventually(async () => (await get(Job, "migrate")).status.succeeded).toBe(1);
  await one.restartRelay();
  await fleet.reaches(name, "complete");
  await eventually(() => get(Job, "migrate")).toBeUndefined();
  await one.restartRelay();
  await one.settle();
  expect([ran(), await get(Job, "migrate")]).toEqual([["migrate"], undefined]);
});

test("a cluster that returns after the placement has gone runs its delete hooks", async () => {
  const { placed, remove, gone, get, ran } = await release();
  await placed([settings(), job("before", "succeeds", on("pre-delete")), job("after", "succeeds", on("post-delete"))]);
  await fleet.disconnect("one");
  await remove().then(gone);
  await one.restartRelay();
  await eventually(ran).toEqual(["before", "after"]);
  expect(await get(ConfigMap, "settings")).toBeUndefined();
});
