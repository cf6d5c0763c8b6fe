// Hooks and Jobs when runs are cut short, orders overtake each other, and others have a hand in the objects.
import { describe, expect, onTestFinished, test } from "vitest";
import { ClusterRole, ConfigMap, Job } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { applying } from "../support.ts";
import { job, object, on, startRunningFleet } from "./support.ts";

const { fleet, one, release, ok, run } = await startRunningFleet();
const settings = (version = "1") => object("ConfigMap", "settings", {}, { data: { version } });
const brief = { ttlSecondsAfterFinished: 0 };
const makesJobIn = (namespace) => (write) =>
  write.namespace === namespace && write.resource === "jobs.batch" && write.verb === "apply";
async function configure(changes) {
  const { revision } = await fleet.worker.admin("PATCH", "/v1/clusters/one", { settings: changes });
  await eventually(() => one.relay.manifest.revision).toBe(revision);
}

describe.concurrent("a hook's log hides a placed Secret that its Pod uses", () => {
  const secret = (password, annotations = {}) => object("Secret", "db", annotations, { stringData: { password } });
  function failing(event) {
    const hook = job("migrate", "fails", on(event));
    hook.spec.template.spec.containers[0].envFrom = [{ secretRef: { name: "db" } }];
    return hook;
  }
  const REDACTED = /connecting with \[redacted\]\nno such table/;

  test("while that has the last revision's value", async () => {
    const { placed, place, halted } = await release();
    await placed([secret("hunter2-hunter2")]);
    await place([secret("rotated-rotated"), failing("pre-upgrade")]);
    expect(await halted()).toMatch(REDACTED);
  });

  test("if that is a hook of another event", async () => {
    const { place, halted } = await release();
    await place([secret("hunter2-hunter2", on("pre-install")), failing("post-install")]);
    expect(await halted()).toMatch(REDACTED);
  });

  test("in a deletion", async () => {
    const { placed, remove, message } = await release();
    await placed([secret("hunter2-hunter2"), failing("pre-delete")]);
    await remove();
    expect(await eventually(message).toMatch(/hook failed/)).toMatch(REDACTED);
  });
});

describe.concurrent("hooks", () => {
  test.for(["a post-delete hook", "a finalizer"])(
    "a cluster that was emptied gets an install, although %s held up the removal",
    async (cause) => {
      const { name, placed, place, get, ran } = await release();
      const chart = [settings(), job("install", "succeeds", on("pre-install"))];
      const isHook = cause === "a post-delete hook";
      const extra = isHook
        ? job("farewell", "fails", on("post-delete"))
        : { ...object("ConfigMap"), metadata: { name: "held", finalizers: ["example.com/hold"] } };
      await placed([...chart, extra], { removal: "automatic" });
      await place([...chart, extra], { removal: "automatic", clusters: { no: "match" } });
      await eventually(() => get(ConfigMap, "settings")).toBeUndefined();
      await place([...chart, job("upgrade", "succeeds", on("pre-upgrade"))]);
      await eventually(() => get(ConfigMap, "settings")).toBeDefined();
      expect(ran().filter((task) => task !== "farewell")).toEqual(["install", "install"]);
      if (!isHook)
        await one.client.patch(ConfigMap, { namespace: name, name: "held" }, { metadata: { finalizers: null } });
    },
  );

  test("a delete hook has the cluster's newest values", async () => {
    const { name, placed, remove, gone, get } = await release();
    const set = (value) => ok("cluster", "set", "one", "--value", `bucket="${value}"`);
    const bucket = `\${cluster.values.bucket}`;
    await set("old");
    await placed([settings(bucket), job("wipe", bucket, on("pre-delete"))], { substitute: true });
    await set("new");
    await eventually(async () => (await get(ConfigMap, "settings")).data.version).toBe("new");
    await fleet.reaches(name, "complete");
    await remove().then(gone);
    expect((await get(Job, "wipe")).spec.template.spec.containers[0].image).toBe("new");
  });
});

describe("a dry run", () => {
  test("validates its objects while a hook is at work", async () => {
    const { name, place, get, end } = await release();
    await place([settings(), job("slow", "steered", on("pre-install"))]);
    await eventually(async () => (await get(Job, "slow")).status.ready).toBe(1);
    const objects = [object("Service", "web", {}, { spec: { ports: [{ port: 70_000 }] } })];
    const { code, stdout } = await run(
      ...(await applying(name, { clusters: {}, namespace: name, objects })),
      "--dry-run",
    );
    end(0);
    expect([code, stdout]).toEqual([2, expect.stringContaining("must be between 1 and 65535")]);
  });
});

describe("a Job", () => {
  test("that admission changed as it was made runs once", async () => {
    const { name, place, get, ran } = await release();
    // Stands in for a webhook that sends images to a mirror, and sees only creations.
    const stop = one.faults.intercept(makesJobIn(name), async ({ body }, send) => {
      if (!(await get(Job, "seed"))) {
        const { resourceVersion, uid, ...metadata } = body.metadata;
        const changed = structuredClone({ ...body, metadata });
        changed.spec.template.spec.containers[0].image = "mirror/seed";
        if (!uid) await one.client.apply(Job, changed, { fieldManager: "outrigger-placement" });
      }
      return send();
    });
    onTestFinished(stop);
    await place([job("seed", "seed", {}, { ttlSecondsAfterFinished: 600 })]);
    await eventually(
      async () => ran().length > 1 || (await get(Job, "seed")).spec.ttlSecondsAfterFinished,
    ).toBeTruthy();
    await fleet.reaches(name, "complete");
    expect([ran(), (await get(Job, "seed")).spec.template.spec.containers[0].image]).toEqual([["seed"], "mirror/seed"]);
  });

  test("is retried once, although the run is cut off and the new try fails unseen", async () => {
    const { name, place, halted, get, ran } = await release();
    await place([job("seed", "fails")]);
    await halted();
    const stop = one.faults.intercept(makesJobIn(name), async (_, send) => {
      stop();
      await send();
      await eventually(async () => (await get(Job, "seed")).status.conditions.at(-1).type).toBe("Failed");
      return send("stop");
    });
    await ok("placement", "retry", name);
    await halted();
    expect(ran()).toEqual(["seed", "seed"]);
  });

  test("that has finished keeps no dry run busy", async () => {
    const { name, place, get, end } = await release();
    await place([job("seed", "steered", {}, brief)]);
    await eventually(async () => (await get(Job, "seed")).status.ready).toBe(1);
    await configure({ Placement: { dryRun: true } });
    onTestFinished(() => configure({ Placement: { dryRun: null } }));
    end(0);
    await eventually(async () => (await get(Job, "seed")).status.conditions.at(-1).type).toBe("Complete");
    await one.settle();
    const { outcome, requeueAfterMs } = await one.reconcile("Placement", { name });
    expect([outcome, requeueAfterMs]).toEqual(["success", undefined]);
  });
});

test("a controller's own set runs a Job once and lets it go, although its record's watch lags", async () => {
  const { ran } = await release();
  const count = () => ran("default");
  await configure({ keeper: { objects: [settings()] } });
  await eventually(() => one.client.get(ConfigMap, { namespace: "default", name: "settings" })).toBeDefined();
  await one.settle();
  const resume = one.faults.holdWatches("configmaps");
  onTestFinished(resume);
  await configure({ keeper: { objects: [settings(), job("own-job", "succeeds", {}, brief)] } });
  await eventually(count).toEqual(["own-job"]);
  await eventually(() => one.client.list(Job, { namespace: "default" })).toEqual([]);
  await one.reconcile("keeper", { name: "cluster" });
  resume();
  await one.settle();
  expect(count()).toEqual(["own-job"]);
});

test("a settled placement with hooks and Jobs writes nothing, and a failover runs none again", async () => {
  const { name, placed } = await release();
  const lasting = { ttlSecondsAfterFinished: 600 };
  const rich = job("rich", "succeeds", {}, lasting);
  Object.assign(rich.spec.template.spec.containers[0], {
    env: [
      { name: "EMPTY", value: "" },
      { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    ],
    resources: { limits: { cpu: 0.5 } },
    securityContext: {},
  });
  await placed([
    rich,
    job("plain"),
    job("brief", "succeeds", {}, brief),
    job("hook", "succeeds", on("post-install,pre-delete"), lasting),
  ]);
  await one.settle();
  const writes = () => one.runs({ controller: "Placement", name }).flatMap((record) => record.writes);
  const before = writes();
  await one.reconcile("Placement", { name });
  expect(writes()).toEqual(before);
  // A new relay may repeat an apply that the API server had normalised, which changes nothing.
  await one.restartRelay();
  await one.reconcile("Placement", { name });
  expect(
    writes()
      .slice(before.length)
      .filter((write) => write.name !== "rich"),
  ).toEqual([]);
});

test("an aggregated role has gone before the roles that feed it are deleted", async () => {
  const { name, placed, remove, gone } = await release();
  const role = (suffix, metadata, rest) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: `${name}-${suffix}`, ...metadata },
    ...rest,
  });
  const labels = { feeds: name };
  await placed([
    role("feeder", { labels }, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
    role("whole", {}, { aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] } }),
  ]);
  const steps = [];
  const deletesRole = ({ verb, resource }) => verb === "delete" && resource.startsWith("clusterroles.");
  const stop = one.faults.intercept(deletesRole, (write, send) => {
    steps.push(write.name);
    return send().finally(() => steps.push("done"));
  });
  onTestFinished(stop);
  await remove().then(gone);
  expect(steps).toEqual([`${name}-whole`, "done", `${name}-feeder`, "done"]);
  expect(await one.client.get(ClusterRole, { name: `${name}-whole` })).toBeUndefined();
});

describe("runs that are cut short", () => {
  test.for(["cut-off", "lose-reply"])("each hook and Job runs once, with a %s at every write", async (fault) => {
    const { name, placed, remove, gone, ran } = await release();
    const isOurs = (write) => write.key.name === name;
    const struck = new Set();
    const stop = one.faults.intercept(isOurs, (write, send) => {
      const id = JSON.stringify([write.verb, write.name, write.body], (key, part) =>
        key === "resourceVersion" ? undefined : part,
      );
      if (struck.has(id)) return send();
      struck.add(id);
      // This spares the test the backoff.
      return send(fault).finally(() => void one.reconcile("Placement", { name }).catch(() => {}));
    });
    onTestFinished(stop);
    const events = ["pre-install", "post-install", "pre-delete", "post-delete"];
    await placed([
      settings(),
      job("seed", "succeeds", {}, brief),
      object("ServiceAccount", "helper", on(events.join(), "hook-succeeded", -1)),
      ...events.map((event, at) => job(event, "succeeds", on(event, at % 2 ? "hook-succeeded" : undefined), brief)),
    ]);
    await remove().then(gone);
    expect(ran().filter((task) => task !== "seed")).toEqual(events);
    expect(ran()).toHaveLength(5);
  });

  test("a new revision waits for a hook whose run was cut off as it made it", async () => {
    const { name, place, message, get, end } = await release();
    const stop = one.faults.intercept(makesJobIn(name), async (_, send) => {
      stop();
      await send();
      await eventually(async () => (await get(Job, "slow")).status.ready).toBe(1);
      await place([settings(), job("next", "steered", on("pre-install"))]);
      return send("stop");
    });
    await place([settings(), job("slow", "steered", on("pre-install"))]);
    expect(await eventually(message).toMatch(/^Job/)).toMatch(/slow.*still running/);
    end(0);
    await fleet.reaches(name, "complete");
  });
});

describe("the hooks of a controller's own set", () => {
  const KEY = { name: "cluster" };
  const getJob = (name) => one.client.get(Job, { namespace: "default", name });
  const keep = async (keeper) => {
    await configure({ keeper });
    return one.reconcile("keeper", KEY);
  };

  test("are left out of a dry run, which shows the other writes", async () => {
    await keep({ objects: [] });
    onTestFinished(() => configure({ keeper: null }));
    const { outcome, writes } = await keep({
      dryRun: true,
      objects: [settings(), job("dry", "dry", on("pre-install"))],
    });
    expect([outcome, writes.map(({ name }) => name)]).toEqual(["success", ["applyset.kept", "settings"]]);
  });

  test("are tried again when the Job that failed is deleted", async () => {
    const { ran } = await release();
    const tries = () => ran("default").filter((task) => task === "again").length;
    await keep({ objects: [job("again", "fails", on("pre-install,pre-upgrade"))] });
    await eventually(async () => (await getJob("again")).status.conditions.at(-1).type).toBe("Failed");
    await one.reconcile("keeper", KEY);
    await one.client.delete(Job, { namespace: "default", name: "again" });
    await one.reconcile("keeper", KEY);
    expect(await getJob("again")).toBeDefined();
    await eventually(tries).toBe(2);
  });
});
