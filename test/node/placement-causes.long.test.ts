// Whatever keeps a real container from working, the placement's message names it.
import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { kubectl, makeImage, newNamespace } from "./node.ts";
import { BUSYBOX, documentOf, joinForPlacements, missingImage, running } from "./placement-support.ts";

const IMAGE = "local.invalid/shell:1";
const MISSING = await missingImage();
await makeImage(IMAGE, { programs: [BUSYBOX] });
// Without `pods`, which would let the relay read them anyway. They are added for the last tests.
const KINDS = [
  "deployments.apps",
  "statefulsets.apps",
  "daemonsets.apps",
  "jobs.batch",
  "secrets",
  "persistentvolumeclaims",
];
const operator = await joinForPlacements(KINDS);
const { worker } = operator;

const [open, logged, restricted, full] = await Promise.all(Array.from({ length: 4 }, newNamespace));
await kubectl("create", "role", "logs", "-n", logged, "--verb=get", "--resource=pods/log");
await kubectl(
  "create",
  "rolebinding",
  "logs",
  "-n",
  logged,
  "--role=logs",
  "--serviceaccount=outrigger:outrigger-relay",
);
await kubectl("label", "namespace", restricted, "pod-security.kubernetes.io/enforce=restricted");
await kubectl("create", "quota", "none", "--hard=pods=0", "--namespace", full);
for (const namespace of [open, logged])
  await kubectl("create", "secret", "generic", "theirs", "-n", namespace, "--from-literal=A=not-placed");

const shell = (script, more) => ({ name: "main", image: IMAGE, command: ["busybox", "sh", "-c", script], ...more });
const idle = (container, pod) => ({ containers: [shell("sleep 1000", container)], ...pod });
const place = (name, objects, spec) =>
  worker.admin("PUT", `/v1/placements/${name}`, documentOf(name, { namespace: open, objects, ...spec }));
const clusterOf = async (name) => (await worker.admin("GET", `/v1/placements/${name}`)).clusters[0];
const says = (name) => eventually(async () => (await clusterOf(name)).message, { timeout: 90_000 });

const FAULTS = {
  image: [idle({ image: MISSING }), /main cannot pull the image \S+missing:1 \(ErrImagePull\): \S+: not found$/],
  name: [idle({ image: "Not A Name" }), /main cannot start: InvalidImageName: .*"Not A Name"/],
  crash: [{ containers: [shell("exit 3")] }, /main (keeps crashing .* )?exited with 3/],
  command: [idle({ command: ["absent"] }), /exited with 128 \(StartError: executable file not found\)/],
  init: [idle({}, { initContainers: [shell("exit 4", { name: "setup" })] }), /setup (keeps .* )?exited with 4/],
  key: [
    idle({ env: [{ name: "A", valueFrom: { secretKeyRef: { name: "theirs", key: "absent" } } }] }),
    /main cannot start: CreateContainerConfigError: couldn't find key absent in Secret/,
  ],
  config: [idle({ envFrom: [{ configMapRef: { name: "absent" } }] }), /configmap "absent" not found/],
  mount: [
    idle(
      { volumeMounts: [{ name: "v", mountPath: "/v" }] },
      { volumes: [{ name: "v", secret: { secretName: "absent" } }] },
    ),
    /FailedMount: .*secret "absent" not found/,
  ],
  probe: [
    idle({ readinessProbe: { tcpSocket: { port: 81 } } }),
    /main is not ready: its readiness probe fails: connection refused$/,
  ],
  room: [idle({ resources: { requests: { cpu: "1000" } } }), /Unschedulable: .*Insufficient cpu/],
  security: [idle(), /is forbidden: violates PodSecurity "restricted/, { namespace: restricted }],
  quota: [idle(), /is forbidden: exceeded quota: none/, { namespace: full }],
};

/** Every fault is placed before any is awaited, since most of the time goes in waiting. */
async function expectCauses(kinds) {
  const cases = kinds.flatMap((kind) =>
    Object.entries(FAULTS).map(([fault, row]) => [`${fault}-${kind.toLowerCase()}`, kind, ...row]),
  );
  for (const [name, kind, pod, , spec] of cases) await place(name, [running(kind, name, pod)], spec);
  for (const [name, , , cause] of cases) await says(name).toMatch(cause);
}

describe.concurrent("with the permissions that join gives", () => {
  test("every kind of workload names every kind of cause, in words that stay", { timeout: 180_000 }, async () => {
    await expectCauses(["Deployment", "StatefulSet", "DaemonSet", "Job", "hook"]);
    const reasonOf = () => kubectl("get", "pod", "image-statefulset-0", "-n", open, "-o=jsonpath={..waiting.reason}");
    const messages = new Set();
    for (const reason of ["ErrImagePull", "ImagePullBackOff"]) {
      await eventually(async () => {
        messages.add((await clusterOf("image-statefulset")).message);
        return reasonOf();
      }).toBe(reason);
    }
    expect([...messages]).toHaveLength(1);
  });

  test("a container that is ready between its crashes fails at the deadline, and stays failed", async () => {
    const flapping = running("Deployment", "flap", { containers: [shell("sleep 4; exit 5")] });
    await place("flap", [flapping], { rollout: { deadline: "20s" } });
    await says("flap").toMatch(/^not healthy within the deadline: .*keeps crashing .* exited with 5/);
    // Only a run that has found the Deployment available leaves out its count of Pods.
    await says("flap").toMatch(/^not healthy within the deadline: Deployment \S+: Pod \S+: its container main keeps/);
    expect((await clusterOf("flap")).state).toBe("failed");
  });

  test("a claim names its missing class, and a Job that ran out of time the cause that it had", async () => {
    const spec = {
      storageClassName: "absent",
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: "1Mi" } },
    };
    await place("claim", [{ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "claim" }, spec }]);
    await place("late", [running("Job", "late", FAULTS.image[0], { activeDeadlineSeconds: 30 })]);
    await says("late").toMatch(/DeadlineExceeded: .*; earlier, Pod \S+: its container main cannot pull/);
    await says("claim").toMatch(/ProvisioningFailed: .*"absent" not found/);
  });

  test("a failed hook's log stays in the cluster, and the message has the command that reads it", async () => {
    await place("quiet", [running("hook", "quiet", { containers: [shell("echo no table; exit 1")] })]);
    const message = await says("quiet").toMatch(/hook failed: .*exited with 1.*get pods\/log.*: kubectl logs /);
    expect(message).not.toContain("no table");
    expect(await kubectl(...message.split("kubectl ")[1].split(" "))).toBe("no table\n");
  });

  test("a mount's path does not give away the Secret that it is made of", async () => {
    const env = [
      { name: "ROOT", value: "/" },
      { name: "A", valueFrom: { secretKeyRef: { name: "theirs", key: "A" } } },
    ];
    const volumeMounts = [{ name: "v", mountPath: "/v", subPathExpr: "$(ROOT)$(A)" }];
    const pod = idle({ env, volumeMounts }, { volumes: [{ name: "v", emptyDir: {} }] });
    await place("path", [running("StatefulSet", "path", pod)]);
    await says("path").toMatch(/main cannot start: CreateContainerConfigError$/);
    expect(await kubectl("get", "pod", "path-0", "-n", open, "-o=jsonpath={..waiting}")).toContain("not-placed");
  });
});

describe.concurrent("where the cluster's owner has granted logs", () => {
  test.for(["Never", "OnFailure"])("a hook's real log shows no Secret, under %s", async (restartPolicy) => {
    const [ours, theirs] = ["ours", "theirs"].map((name) => `${name}-${restartPolicy.toLowerCase()}`);
    const script =
      "echo using $A; echo $A >/dev/termination-log; cat /var/run/secrets/*/*/token; echo; echo no table; exit 1";
    const hook = (name, secret) =>
      running(
        "hook",
        name,
        { restartPolicy, containers: [shell(script, { envFrom: [{ secretRef: { name: secret } }] })] },
        { backoffLimit: restartPolicy === "Never" ? 0 : 2 },
      );
    const metadata = { name: ours, annotations: { "helm.sh/hook": "pre-install", "helm.sh/hook-weight": "-1" } };
    await place(
      ours,
      [{ apiVersion: "v1", kind: "Secret", metadata, stringData: { A: "was-placed" } }, hook(ours, ours)],
      { namespace: logged },
    );
    await place(theirs, [hook(theirs, "theirs")], { namespace: logged });

    const shown = await says(ours).toMatch(/hook failed: .*Its log ends:\nusing \[redacted]\n\[redacted]\nno table$/s);
    const withheld = await says(theirs).toMatch(/hook failed: .*may quote the Secret theirs.*: kubectl logs /);
    expect(shown + withheld).not.toMatch(/was-placed|not-placed/);
    if (restartPolicy === "Never")
      expect(await kubectl(...withheld.split("kubectl ")[1].split(" "))).toContain("using not-placed");
  });
});

test("a bare Pod names every kind of cause", async () => {
  await operator.join("prod", `--placement-kind=${[...KINDS, "pods"]}`);
  await expectCauses(["Pod"]);
});
