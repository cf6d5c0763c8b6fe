import { describe, expect, test } from "vitest";
import { aggregateStatus, writeZeroStatus } from "../../src/controllers/redkey/status.ts";
import { nextStatus } from "../../src/controllers/xset/engine/status.ts";
import { TerminalError } from "../../src/index.ts";
import { healthOf } from "../../src/kube/health.ts";
import { DONE, UnrecoverableError, wait } from "../../src/lifecycle/outcome.ts";
import { statusOf } from "../../src/lifecycle/status.ts";

const is = (type, status, reason?, more?) => ({ type, status, reason, ...more });
function object(type, spec, status?, generation = 2) {
  const [apiVersion, kind] = type.split(" ");
  return { apiVersion, kind, metadata: { name: "a", generation }, spec, status };
}
const said = (live) => Object.values(healthOf(live)).join(": ");
const edited = (live) => ({ ...live, metadata: { ...live.metadata, generation: 3 } });

test.for([
  [[is("Available", "False", "NoPodReady"), is("Reconciled", "True")], "progressing: NoPodReady"],
  [[is("Available", "Degraded", "SomePodsNotReady")], "progressing: SomePodsNotReady"],
  [[is("Available", "True"), is("Reconciled", "False", "BadConfig")], "progressing: BadConfig"],
  [
    [is("Available", "True", "", { observedGeneration: 1 }), is("Seen", "True", "", { observedGeneration: 2 })],
    "not yet 2",
  ],
  [[is("Available", "True"), is("Degraded", "True")], "progressing: Degraded is True"],
  [
    [
      is("Available", "True"),
      is("Degraded", "True", "", { observedGeneration: 1 }),
      is("Seen", "True", "", { observedGeneration: 2 }),
    ],
    "healthy",
  ],
  [[is("Available", "True"), is("Progressing", "True", "ReplicaSetUpdated")], "progressing"],
  [[is("Available", "True"), is("Progressing", "True", "NewReplicaSetAvailable")], "healthy"],
  [[is("Available", "True"), is("Progressing", "False", "ProgressDeadlineExceeded")], "failed"],
  [[is("Ready", "True"), is("Failed", "True")], "healthy"],
  [[is("Accepted", "True"), is("Programmed", "False", "AddressNotAssigned")], "healthy"],
])("a custom resource with %j", ([conditions, expected]) => {
  expect(said(object("monitoring.coreos.com/v1 Prometheus", {}, { conditions }))).toContain(expected);
});

test.for([
  ["apiregistration.k8s.io/v1 APIService", {}, { conditions: [is("Available", "False", "FailedDiscoveryCheck")] }],
  ["autoscaling/v2 HorizontalPodAutoscaler", {}, { observedGeneration: 1, conditions: [is("ScalingActive", "False")] }],
  ["policy/v1 PodDisruptionBudget", {}, { observedGeneration: 1, conditions: [is("DisruptionAllowed", "False")] }],
  ["networking.k8s.io/v1 Ingress", {}, { loadBalancer: {} }],
  ["v1 Service", { type: "LoadBalancer", clusterIP: "10.0.0.9" }, { loadBalancer: {} }],
  ["batch/v1 CronJob", { suspend: true }, {}],
])("%s holds up nothing", ([type, spec, status]) => {
  expect(said(object(type, spec, status))).toBe("healthy");
});

describe("the statuses that the shipped controllers write", () => {
  const network = object("openstack.k-orc.cloud/v1alpha1 Network", {});
  const failing = (error) => ({ ...DONE, errors: [error] });
  test.for([
    ["ready", true, DONE, "healthy"],
    ["waiting", undefined, wait("Waiting for Project/a"), "progressing: Progressing: Waiting for Project/a"],
    ["not active", false, wait("soon"), "progressing"],
    ["available, with an update to retry", true, failing(new Error("503")), "progressing: TransientError: 503"],
    ["available, with a refused update", true, failing(new TerminalError("mtu")), "failed: InvalidConfiguration: mtu"],
    ["lost", undefined, failing(new UnrecoverableError("gone")), "failed: UnrecoverableError: gone"],
  ])("ORC: %s", ([, available, outcome, expected]) => {
    const seen = available === undefined ? undefined : { available, resource: {} };
    const live = { ...network, status: statusOf("OpenStack", { object: network, id: seen && "id" }, seen, outcome) };
    expect(said(live)).toContain(expected);
    expect(said(edited(live))).toContain("not yet 3");
  });

  const pod = (revision, available = true) => ({ revision, ready: available, available });
  const rolling = (rollingUpdate) => ({ updateStrategy: { rollingUpdate } });
  const scale = (reason) => is("Scale", "False", reason, { message: "why" });
  test.for([
    ["ready", {}, [pod("new"), pod("new")], [], "healthy"],
    ["empty", { replicas: undefined }, [], [], "healthy"],
    ["starting", {}, [pod("new"), pod("new", false)], [], "progressing: 1 of 2 Pods are available"],
    ["updating", {}, [pod("new"), pod("old")], [], "progressing: 1 of 2 Pods are updated"],
    ["scaling in", { replicas: 1 }, [pod("new"), pod("new")], [], "progressing: it has 2 Pods, and wants 1"],
    ["at its partition", rolling({ byPartition: { partition: 1 } }), [pod("new"), pod("old")], [], "healthy"],
    ["waiting for labels", rolling({ byLabel: {} }), [pod("old"), pod("old")], [], "healthy"],
    ["paused", { paused: true }, [pod("old"), pod("old")], [], "progressing: it is paused"],
    ["over quota", {}, [], [scale("ScaleOutFailed")], "progressing: it has 0 Pods, and wants 2: ScaleOutFailed: why"],
    ["invalid", {}, [pod("new"), pod("new")], [scale("InvalidSpec")], "failed: InvalidSpec: why"],
    ["left alone", {}, [pod("new"), pod("new")], [is("Managed", "False", "Vetoed")], "failed: Vetoed"],
  ])("CollaSet: %s", ([, spec, listed, outcomes, expected]) => {
    const revisions = { current: "old", updated: "new", collisionCount: 0 };
    const status = nextStatus({}, { generation: 2, replicas: 2, revisions, listed, outcomes, now: 0 });
    const live = object("apps.kusionstack.io/v1alpha1 CollaSet", { replicas: 2, ...spec }, status);
    expect(said(live)).toContain(expected);
    expect(said(edited(live))).toContain("not yet 3");
  });

  const context = { client: { edit: async (live, change) => change(live) } };
  const applied = (status, ...conditions) => ({ configPhase: "Applied", status, conditions });
  test.for([
    ["ready", applied("Ready", is("Healthy", "True")), "healthy"],
    ["ready, with no report of health", applied("Ready"), "healthy"],
    ["configuring", { configPhase: "InProgress" }, "progressing"],
    ["unwell", applied("Ready", is("Healthy", "False", "SlotsUncovered")), "progressing: SlotsUncovered"],
    ["in error", applied("Error"), "failed: StatusAggregated (Error is True)"],
  ])("Redkey: %s", async ([, status, expected]) => {
    const redkey = object("redkey.inditex.dev/v1beta1 Redkey", { primaries: 3 });
    await aggregateStatus(context, redkey, [{ spec: { primaries: 3 }, status }]);
    expect(said(redkey)).toContain(expected);
    expect(said(edited(redkey))).toContain("not yet 3");
    expect(said(await writeZeroStatus(context, redkey))).toBe("healthy");
  });
});

const READY = { conditions: [is("Ready", "True")] };
const plans = (status) =>
  object(
    "migrations.kubevirt.io/v1alpha1 MultiNamespaceVirtualMachineStorageMigrationPlan",
    { namespaces: [{ name: "a" }, { name: "b" }] },
    status,
  );
const withB = (b) => ({ namespaces: [{ name: "a", ...READY }, ...(b ? [{ name: "b", ...b }] : [])] });
const shoot = (status) =>
  object(
    "core.gardener.cloud/v1beta1 Shoot",
    { seedName: "new" },
    { observedGeneration: 2, seedName: "new", ...status },
  );
const after = (state) => ({ lastOperation: { type: "Reconcile", state, description: "why" } });

test.for([
  ["ready plans", plans(withB(READY)), "healthy"],
  ["a namespace with no plan yet", plans(withB(undefined)), "progressing: the plan in b: its controller has not"],
  ["an unready plan", plans(withB({ conditions: [is("Ready", "False", "NoVM")] })), "progressing: the plan in b: NoVM"],
  ["a failed migration", plans(withB({ ...READY, failedMigrations: [{}] })), "failed: the plan in b"],
  ["a missing namespace", plans({ ...withB(READY), conditions: [is("InvalidNamespace", "True")] }), "progressing"],
  ["an outdated plan", plans({ ...withB(READY), conditions: [is("OutdatedPlan", "True")] }), "failed"],
  ["a reconciled Shoot", shoot(after("Succeeded")), "healthy"],
  ["one that is retried", shoot(after("Error")), "progressing: Reconcile is in the state Error: why"],
  ["one that is given up", shoot(after("Failed")), "failed"],
  ["one that is unwell", shoot({ conditions: [is("EveryNodeReady", "Progressing")] }), "progressing"],
  [
    "one that cannot move",
    shoot({ seedName: "old", constraints: [is("ReadyForMigration", "False", "DestinationSeedUnready")] }),
    "progressing: it has yet to move to new: DestinationSeedUnready",
  ],
])("%s", ([, live, expected]) => {
  expect(said(live)).toContain(expected);
});

test.for([
  "apps.kusionstack.io/v1alpha1 CollaSet",
  "openstack.k-orc.cloud/v1alpha1 Port",
  "redkey.inditex.dev/v1beta1 Redkey",
  "core.gardener.cloud/v1beta1 Seed",
  "migrations.kubevirt.io/v1alpha1 VirtualMachineStorageMigrationPlan",
])("%s is not healthy before it has a status", (type) => {
  expect(healthOf(object(type, {})).health).toBe("progressing");
});
