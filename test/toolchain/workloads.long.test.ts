import { afterAll, expect, test } from "vitest";
import { DaemonSet, Deployment, Job, PersistentVolumeClaim, Pod, Service, StatefulSet } from "../../src/kinds.ts";
import { findCondition } from "../../src/kube/conditions.ts";
import { startCluster } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";

const exitCodes = { passes: 0, fails: 3, crashes: 1 };
const cluster = await startCluster({
  workloads: {
    exitCode: (pod) => exitCodes[pod.metadata.labels.app],
    log: (pod, container) => `one\ntwo\n${pod.metadata.labels.app} ${container}\n`,
  },
});
afterAll(cluster.stop);
const { client, kubectl } = cluster;

const at = (name) => ({ namespace: "default", name });
const template = (app, spec) => ({
  metadata: { labels: { app } },
  spec: { containers: [{ name: "main", image: "app:1" }], ...spec },
});
const start = (kind, app, spec) =>
  client.create(kind, {
    metadata: at(app),
    spec: { selector: { matchLabels: { app } }, template: template(app), ...spec },
  });
const startJob = (app, restartPolicy, spec) =>
  client.create(Job, { metadata: at(app), spec: { template: template(app, { restartPolicy }), ...spec } });
const statusOf = async (kind, name) => (await client.get(kind, at(name)))?.status;
const jobIs = (type, name) =>
  eventually(async () => findCondition((await statusOf(Job, name)).conditions, type)?.status).toBe("True");
const podsOf = (app) => client.list(Pod, { namespace: "default", labels: { app } });

test("a Deployment rolls out, and its old Pods go", async () => {
  await start(Deployment, "web", { replicas: 2 });
  await eventually(() => statusOf(Deployment, "web")).toMatchObject({ availableReplicas: 2 });
  await kubectl("set", "image", "deployment/web", "main=app:2");
  await eventually(async () => (await podsOf("web")).map(({ spec }) => spec.containers[0].image)).toEqual([
    "app:2",
    "app:2",
  ]);
});

test("a DaemonSet, a StatefulSet with a claim, and a load balancer become ready", async () => {
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await start(DaemonSet, "agent");
  await start(StatefulSet, "db", { volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }] });
  await client.create(Service, { metadata: at("door"), spec: { type: "LoadBalancer", ports: [{ port: 80 }] } });
  await eventually(() => statusOf(DaemonSet, "agent")).toMatchObject({ numberAvailable: 1 });
  await eventually(() => statusOf(StatefulSet, "db")).toMatchObject({ readyReplicas: 1 });
  await eventually(() => statusOf(PersistentVolumeClaim, "data-db-0")).toMatchObject({ phase: "Bound" });
  await eventually(() => statusOf(Service, "door")).toMatchObject({ loadBalancer: { ingress: [{ ip: "127.0.0.1" }] } });
});

test("a Job ends as its Pod's exit code says, and the Pod has a log", async () => {
  await startJob("passes", "Never");
  await startJob("fails", "Never", { backoffLimit: 0 });
  await startJob("crashes", "OnFailure", { backoffLimit: 2 });
  await jobIs("Complete", "passes");
  await jobIs("Failed", "fails");
  await jobIs("Failed", "crashes");
  expect((await podsOf("fails"))[0].status.containerStatuses[0].state.terminated.exitCode).toBe(3);
  expect(await kubectl("logs", "job/fails")).toBe("one\ntwo\nfails main\n");
  expect(await kubectl("logs", "job/fails", "--tail=2", "--limit-bytes=9")).toBe("two\nfails");
});

test("a Job runs until it is given an exit code, and then goes with its time to live", async () => {
  await startJob("slow", "Never", { ttlSecondsAfterFinished: 0 });
  await eventually(() => statusOf(Job, "slow")).toMatchObject({ ready: 1 });
  exitCodes.slow = 0;
  await eventually(() => client.get(Job, at("slow"))).toBeUndefined();
});

test("workloads are refused without kube-controller-manager", async () => {
  await expect(startCluster({ workloads: true, controlPlane: { controllerManager: false } })).rejects.toThrow(
    "The workloads option needs kube-controller-manager",
  );
});
