// A failure names its innermost cause, in words that stay, and never quotes what a program wrote.
import { describe, expect, test } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { healthOf } from "../../src/kube/health.ts";
import { troubleOf } from "../../src/kube/health-pods.ts";
import { crashedIn, reportOf } from "../../src/placements/controller/verdict.ts";
import { explainingRules } from "../../src/placements/relay/install.ts";
import { assess } from "../../src/runtime/apply-set/assess.ts";
import { endOfLog } from "../../src/runtime/apply-set/hooks/log.ts";

const START = Date.parse("2026-01-01T00:00:00Z");
const at = (seconds) => new Date(START + seconds * 1000).toISOString();
const FORBIDDEN = new ApiError({ code: 403, reason: "Forbidden", message: "" });

function pod(container, { spec, status, metadata } = {}) {
  const containerStatuses = container && [{ name: "main", image: "web:1", ...container }];
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "shop", name: "web-0", uid: "pod", creationTimestamp: at(0), ...metadata },
    spec: { restartPolicy: "Always", ...spec },
    status: { phase: "Pending", containerStatuses, ...status },
  };
}
const waiting = (reason, message) => ({ state: { waiting: { reason, message } } });
const ended = (exitCode, more) => ({ terminated: { exitCode, startedAt: at(0), finishedAt: at(4), ...more } });
const UNREADY = { state: { running: { startedAt: at(0) } } };
const BETWEEN_CRASHES = { ready: true, state: { running: { startedAt: at(20) } }, lastState: ended(5) };
const RUNNING = { status: { phase: "Running" } };

describe("a Pod's trouble", () => {
  const PULL = 'failed to pull and unpack image "web:1": failed to resolve reference "web:1": web:1: not found';
  const NOT_PULLED = "its container main cannot pull the image web:1 (ErrImagePull): web:1: not found";
  const EXPANDING = { spec: { containers: [{ volumeMounts: [{ subPathExpr: "$(A)" }] }] } };
  const NO_ROOM = { type: "PodScheduled", status: "False", reason: "Unschedulable", message: "no room" };

  test.for([
    ["a pull", pod(waiting("ErrImagePull", `rpc error: code = NotFound desc = ${PULL}`)), NOT_PULLED],
    [
      "its back-off",
      pod(waiting("ImagePullBackOff", `Back-off pulling image "web:1": ErrImagePull: ${PULL}`)),
      NOT_PULLED,
    ],
    [
      "a crash",
      pod({ ...waiting("CrashLoopBackOff", "back-off 10s"), lastState: ended(137, { reason: "OOMKilled" }) }),
      "its container main keeps crashing (CrashLoopBackOff): it exited with 137 (OOMKilled)",
    ],
    ["a server that ends well", pod({ state: ended(0) }), "its container main exited with 0"],
    ["a task that ends well", pod({ state: ended(0) }, { spec: { restartPolicy: "Never" }, ...RUNNING }), undefined],
    [
      "an init container",
      pod(waiting("PodInitializing"), { status: { initContainerStatuses: [{ name: "setup", state: ended(4) }] } }),
      "its container setup exited with 4",
    ],
    [
      "an eviction",
      pod({ state: ended(137) }, { status: { phase: "Failed", reason: "Evicted", message: "no disk" } }),
      "Evicted: no disk",
    ],
    ["no node", pod(undefined, { status: { conditions: [NO_ROOM] } }), "Unschedulable: no room"],
    [
      "a missing Secret",
      pod(waiting("CreateContainerConfigError", 'secret "db" not found'), EXPANDING),
      'its container main cannot start: CreateContainerConfigError: secret "db" not found',
    ],
  ])("%s", ([, live, text]) => expect(troubleOf(live)?.text).toBe(text));

  test.for([
    ["a termination message", pod({ state: ended(1, { message: "hunter2" }) })],
    ["a start error", pod({ state: ended(128, { reason: "StartError", message: "hunter2: permission denied" }) })],
    ["the runtime's error", pod(waiting("RunContainerError", "hunter2"))],
    ["a handler's output", pod(waiting("PostStartHookError", "hunter2"))],
    ["an expanded path", pod(waiting("CreateContainerConfigError", "error SubPath `/hunter2`"), EXPANDING)],
  ])("leaves out %s", ([, live]) => expect(troubleOf(live).text).toMatch(/^its container main (?!.*hunter2)/));

  test("a container that crashed soon is believed once it has run for twice as long, and 10 s", () => {
    const live = pod(BETWEEN_CRASHES, RUNNING);
    expect(troubleOf(live, START + 30_000)).toMatchObject({ provenInMs: 8000 });
    expect(troubleOf(live, START + 38_000)).toBeUndefined();
  });
});

describe("a workload's message", () => {
  const workload = (kind, status, spec) => ({
    apiVersion: "apps/v1",
    kind,
    metadata: { namespace: "shop", name: "web", uid: "web", generation: 1, creationTimestamp: at(0) },
    spec: { selector: { matchLabels: { app: "web" } }, ...spec },
    status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, ...status },
  });
  const STARTING = workload("Deployment");
  const AVAILABLE = workload("Deployment", {
    readyReplicas: 1,
    availableReplicas: 1,
    conditions: [
      { type: "Available", status: "True" },
      { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
    ],
  });
  const event = (seconds, reason, message) => ({ lastTimestamp: at(seconds), reason, message });

  async function judged(live, seconds, found = {}, hasCrashed = false) {
    const reads = [];
    async function read({ plural }, _where, pick) {
      reads.push(plural);
      if (found[plural] instanceof Error) throw found[plural];
      return pick(found[plural] ?? []);
    }
    const { objects, recheckAfterMs } = await assess(
      { view: { glance: read, follow: read }, options: { order: { hasCrashed: () => hasCrashed } } },
      [{ ...live, ...healthOf(live), live }],
      START + seconds * 1000,
    );
    return { health: objects[0].health, message: objects[0].message, recheckAfterMs, reads };
  }

  test("a healthy one costs no read and no timer", async () => {
    expect(await judged(AVAILABLE, 60)).toEqual({ health: "healthy", reads: [] });
  });

  test("a cause in the Pod's status costs no Events and no timer", async () => {
    const told = await judged(STARTING, 60, { pods: [pod(waiting("ErrImagePull", "not found"))] });
    expect(told).toEqual({ health: "progressing", message: expect.stringMatching(/: not found$/), reads: ["pods"] });
  });

  test.for([
    [4, ["pods"], 6000],
    [10, ["pods", "events"], 10_000],
    [80, ["pods", "events"], 80_000],
    [3600, ["pods", "events"], undefined],
  ])(
    "Events are listed from 10 s on, at doubling intervals, for an hour: %i s",
    async ([age, reads, recheckAfterMs]) => {
      const pods = [pod(waiting("ContainerCreating"))];
      expect(await judged(STARTING, age, { pods })).toMatchObject({ reads, recheckAfterMs });
    },
  );

  test("the newest Event about a probe is named without the probe's output", async () => {
    const events = [
      event(5, "Unhealthy", "Readiness probe failed: connection refused"),
      event(9, "Unhealthy", "Readiness probe failed: hunter2 timed out"),
      event(10, "Pulled", "done"),
    ];
    const { message } = await judged(STARTING, 20, { pods: [pod(UNREADY, RUNNING)], events });
    expect(message).toMatch(/Pod web-0: its container main is not ready: its readiness probe fails: timed out$/);
  });

  test("a refusal of its Pods is named, unless that is older than its spec", async () => {
    const refused = (seconds) => ({ events: [event(seconds, "FailedCreate", 'pods "web-0" is forbidden: no quota')] });
    const empty = workload("StatefulSet", { replicas: 0 });
    expect((await judged(empty, 20, refused(5))).message).toMatch(/FailedCreate: its Pod is forbidden: no quota$/);
    expect((await judged(empty, 20, refused(-5))).message).toBe(healthOf(empty).message);
  });

  test("Pods that are leaving, or are a Job's, are not blamed", async () => {
    const pods = [{ deletionTimestamp: at(1) }, { ownerReferences: [{ kind: "Job", controller: true }] }].map(
      (metadata) => pod({ state: ended(1) }, { metadata }),
    );
    expect((await judged(STARTING, 20, { pods })).message).toBe(healthOf(STARTING).message);
  });

  test("one that was crashing is not healthy between two crashes", async () => {
    const found = { pods: [pod(BETWEEN_CRASHES, RUNNING)] };
    expect(await judged(AVAILABLE, 30, found, true)).toMatchObject({ health: "progressing", recheckAfterMs: 8000 });
    expect(await judged(AVAILABLE, 38, found, true)).toEqual({ health: "healthy", reads: ["pods"] });
  });

  test.for([
    ["old", {}, true],
    ["new", {}, false],
    ["old", { podManagementPolicy: "Parallel" }, false],
    ["old", { updateStrategy: { rollingUpdate: { partition: 1 } } }, false],
  ])("a StatefulSet's %s Pod under %j is to be deleted: %s", async ([revision, spec, isAdvised]) => {
    const metadata = { labels: { "controller-revision-hash": revision } };
    const pods = [pod(waiting("ErrImagePull", "not found"), { metadata })];
    const { message } = await judged(workload("StatefulSet", { updateRevision: "new" }, spec), 20, { pods });
    expect(message.endsWith("kubectl delete pod -n shop web-0")).toBe(isAdvised);
  });

  test("a claim whose class is missing does not pass for one that waits, even if classes cannot be read", async () => {
    const claim = {
      ...workload("PersistentVolumeClaim", { phase: "Pending" }, { storageClassName: "a" }),
      apiVersion: "v1",
    };
    const given = (events) => judged(claim, 40, { storageclasses: FORBIDDEN, events });
    expect(await given([event(30, "WaitForFirstConsumer", "waiting")])).toMatchObject({ health: "healthy" });
    expect(await given([event(30, "ProvisioningFailed", '"a" not found')])).toMatchObject({
      health: "progressing",
      message: 'it is not bound: ProvisioningFailed: "a" not found',
    });
  });

  test("a missing permission is named, once a rollout is slow", async () => {
    expect((await judged(STARTING, 4, { pods: FORBIDDEN })).message).toBe(healthOf(STARTING).message);
    expect((await judged(STARTING, 10, { pods: FORBIDDEN })).message).toContain("may not read the Pods and Events");
  });

  test("a deadline that an earlier spec exceeded does not fail the next", () => {
    const exceeded = (seconds) => {
      const condition = { type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" };
      const live = workload("Deployment", { conditions: [{ ...condition, lastUpdateTime: at(seconds) }] });
      live.metadata.managedFields = [{ operation: "Apply", time: at(100) }];
      return healthOf(live).health;
    };
    expect([exceeded(90), exceeded(110)]).toEqual(["progressing", "failed"]);
  });
});

describe("a cluster's report", () => {
  const job = { apiVersion: "batch/v1", kind: "Job", namespace: "shop", name: "load" };
  const about = (text) => `Job shop/load: ${text}`;
  const report = (health, text, known) => reportOf({ health, message: about(text), objects: [job] }, known);
  const CAUSE = "Pod load-a: its container main exited with 3";

  test("keeps the cause of a Job whose Pod has gone", () => {
    const first = report("failed", "DeadlineExceeded", { message: about(`it has not completed: ${CAUSE}`) });
    expect(first.message).toBe(about(`DeadlineExceeded; earlier, ${CAUSE}`));
    expect(report("failed", "DeadlineExceeded", first)).toEqual(first);
  });

  test("of a late cluster stays a failure, with the newest cause", () => {
    const late = (text) => ({ health: "failed", message: `not healthy within the deadline: ${about(text)}` });
    expect(report("progressing", CAUSE, late("it has not completed"))).toMatchObject(late(CAUSE));
    expect([job, { ...job, name: "other" }].map(crashedIn(late(CAUSE)))).toEqual([true, false]);
  });
});

describe("a hook's log", () => {
  async function logOf(spec, { appliedBy = "default/web", mayRead = true } = {}) {
    const secret = {
      metadata: { annotations: { "outrigger.dev/apply-set": appliedBy } },
      stringData: { a: "hunter2" },
    };
    let hasReadData = false;
    async function call() {
      if (!mayRead) throw FORBIDDEN;
      return { body: JSON.stringify("using hunter2 and eyJh.eyJz.c2ln\n") };
    }
    async function glance(_kind, _where, pick) {
      hasReadData = true;
      return pick([secret]);
    }
    const session = { peek: async () => ({ metadata: secret.metadata }), transport: { call } };
    const run = { session, view: { glance }, set: { fullName: "default/web" }, manifests: [] };
    const containers = [{ envFrom: [{ secretRef: { name: "db" } }] }];
    const result = await endOfLog(run, pod({ state: ended(1) }, { spec: { containers, ...spec } }), []);
    return { ...result, hasReadData };
  }
  const volumes = [{ projected: { sources: [{ serviceAccountToken: { path: "token" } }] } }];

  test("is shown without the set's own Secrets, and without tokens", async () => {
    expect((await logOf({ serviceAccountName: "default", volumes })).log).toBe("using [redacted] and [redacted]");
  });

  test.for([
    ["the relay may not", {}, { mayRead: false }],
    ["the Secret db", {}, { appliedBy: "default/other" }],
    ["the Secret db", {}, { appliedBy: null }],
    ["a CSI volume", { volumes: [{ csi: { driver: "vault" } }] }],
    ["the node's files", { volumes: [{ hostPath: { path: "/etc" } }] }],
    ["the service account admin", { serviceAccountName: "admin", volumes }],
  ])("is withheld, and no Secret is read: %s", async ([why, spec, options]) => {
    const instead = expect.stringMatching(`${why}.*: kubectl logs -n shop web-0 -c main$`);
    expect(await logOf(spec, options)).toEqual({ instead, hasReadData: false });
  });
});

test.for([
  ["configmaps,secrets", []],
  ["persistentvolumeclaims", ["events list", "storageclasses get"]],
  ["persistentvolumeclaims", ["events list"], true],
  ["pods", ["events list"]],
  ["deployments.apps,jobs.batch", ["pods get,list,watch", "events list"]],
])("the kinds %s bring the reads %j, and never logs", ([kinds, reads, scoped = false]) => {
  expect(explainingRules(kinds.split(","), scoped).map(({ resources, verbs }) => `${resources} ${verbs}`)).toEqual(
    reads,
  );
});
