import { describe, expect, test } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { healthOf } from "../../src/kube/health.ts";
import { assess } from "../../src/runtime/apply-set/assess.ts";

const BORN = "2026-01-01T00:00:00Z";
const is = (type, status, more) => ({ type, status, ...more });
function object(type, spec, status, metadata) {
  const [apiVersion, kind] = type.split(" ");
  return {
    apiVersion,
    kind,
    metadata: { name: "a", generation: 2, creationTimestamp: BORN, ...metadata },
    spec,
    status,
  };
}
const widget = (...conditions) => object("example.com/v1 Widget", {}, { conditions });
const about = (observedGeneration) => ({ observedGeneration });
const ONE = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
const AVAILABLE = { ...ONE, conditions: [is("Available", "True")] };
const ON_DELETE = { updateStrategy: { type: "OnDelete" } };
const daemons = (currentNumberScheduled, updatedNumberScheduled) =>
  object("apps/v1 DaemonSet", ON_DELETE, {
    ...about(2),
    desiredNumberScheduled: 3,
    currentNumberScheduled,
    updatedNumberScheduled,
  });
const pod = (state, more) =>
  object("v1 Pod", {}, { containerStatuses: [{ name: "main", image: "web:1", state }] }, more);

test.for([
  ["Ready about this generation", widget(is("Ready", "True", about(2)), is("Made", "True", about(1))), undefined],
  ["Ready about the last", widget(is("Ready", "True", about(1)), is("Seen", "True", about(2))), "not yet 2"],
  ["other conditions about the last", widget(is("Accepted", "True", about(1))), "not yet 2"],
  ["Stalled about the last", widget(is("Stalled", "True", about(1))), "not yet 2"],
  ["a running Job", object("batch/v1 Job", {}, { startTime: BORN, active: 1 }), "not completed"],
  ["a complete Job", object("batch/v1 Job", {}, { conditions: [is("Complete", "True")] }), undefined],
  ["a suspended Job", object("batch/v1 Job", { suspend: true }, {}), undefined],
  ["an OnDelete DaemonSet with old Pods", daemons(3, 0), undefined],
  ["a new OnDelete DaemonSet", daemons(0, 0), "0 of 3 Pods are scheduled"],
  ["an OnDelete DaemonSet whose new Pods fail", daemons(3, 3), "0 of 3 Pods are available"],
  ["an OnDelete StatefulSet with old Pods", object("apps/v1 StatefulSet", ON_DELETE, { replicas: 1 }), undefined],
  ["a new OnDelete StatefulSet", object("apps/v1 StatefulSet", ON_DELETE, { ...ONE, readyReplicas: 0 }), "are ready"],
  ["a paused Deployment", object("apps/v1 Deployment", { paused: true }, { replicas: 1 }), "it is paused"],
  ["a paused Deployment that is up to date", object("apps/v1 Deployment", { paused: true }, AVAILABLE), undefined],
  [
    "a Deployment with no deadline",
    object("apps/v1 Deployment", { progressDeadlineSeconds: 2147483647 }, AVAILABLE),
    undefined,
  ],
  [
    "a Deployment whose Pods are refused",
    object("apps/v1 Deployment", {}, { conditions: [is("ReplicaFailure", "True", { message: "exceeded quota" })] }),
    "exceeded quota",
  ],
  ["a Pod with no image", pod({ waiting: { reason: "ErrImagePull" } }), "main cannot pull the image web:1"],
  ["a Pod that has exited", pod({ terminated: { exitCode: 3, message: "a secret" } }), /main exited with 3$/],
])("%s", ([, live, waitsFor]) => {
  const expected = waitsFor
    ? { health: "progressing", message: expect.stringMatching(waitsFor) }
    : { health: "healthy" };
  expect(healthOf(live)).toEqual(expected);
});

describe("beyond the object itself", () => {
  const FORBIDDEN = new ApiError({ code: 403, reason: "Forbidden", message: "" });
  /** `found` is what any read gives. Without it, none is expected. */
  async function judged(live, ageMs, found, health?) {
    async function read(_kind, _where, pick) {
      if (!Array.isArray(found)) throw found ?? new Error("nothing was to be read");
      return pick(found);
    }
    const view = {
      kind: async () => ({ group: "example.com", version: "v1", plural: "widgets" }),
      glance: read,
      follow: read,
    };
    const { objects, recheckAfterMs } = await assess(
      { view, options: { health } },
      [{ ...live, ...healthOf(live), live }],
      Date.parse(BORN) + ageMs,
    );
    return [objects[0].health, recheckAfterMs, objects[0].message];
  }
  const crd = (subresources) => [{ spec: { versions: [{ name: "v1", subresources }] } }];
  const claim = (annotations) =>
    object("v1 PersistentVolumeClaim", { storageClassName: "a" }, { phase: "Pending" }, { annotations });
  const LAZY = [{ volumeBindingMode: "WaitForFirstConsumer" }];

  test.for([
    ["a new object", widget(), 10_000, crd({ status: {} }), "progressing", 20_000],
    ["one with only defaults", widget(is("Accepted", "Unknown")), 0, crd({ status: {} }), "progressing", 30_000],
    ["one whose CRD cannot be read", widget(), 0, FORBIDDEN, "progressing", 30_000],
    ["one whose CRD has no status", widget(), 0, crd({}), "healthy"],
    ["one that has had half a minute", widget(), 30_000, undefined, "healthy"],
    ["one that has a status", widget(is("Ready", "True")), 0, undefined, "healthy"],
    ["a claim that waits for a consumer", claim(), 0, LAZY, "healthy"],
    ["one that has a consumer", claim({ "volume.kubernetes.io/selected-node": "n" }), 0, LAZY, "progressing", 10_000],
    ["one whose class is missing", claim(), 60_000, [], "progressing", 30_000],
    ["a new one whose class cannot be read", claim(), 20_000, FORBIDDEN, "progressing", 10_000],
    ["one that no provisioner was given in time", claim(), 30_000, FORBIDDEN, "healthy"],
  ])("%s", async ([, live, ageMs, found, health, recheckAfterMs]) => {
    expect((await judged(live, ageMs, found)).slice(0, 2)).toEqual([health, recheckAfterMs]);
  });

  test("the caller's own verdict is final, and needs no read", async () => {
    const health = ({ kind }) => (kind === "Widget" ? { health: "healthy" } : undefined);
    expect(await judged(widget(), 0, undefined, health)).toEqual(["healthy", undefined, undefined]);
    expect(await judged(widget(is("Ready", "False")), 0, undefined, health)).toEqual(["healthy", undefined, undefined]);
    expect((await judged(claim(), 0, [], health))[0]).toBe("progressing");
  });

  test("a failure names the trouble of the newest Pod, if Pods may be read", async () => {
    const conditions = [is("Progressing", "False", { reason: "ProgressDeadlineExceeded" })];
    const web = object("apps/v1 Deployment", { selector: { matchLabels: { app: "web" } } }, { conditions });
    const pods = [
      pod({ terminated: { exitCode: 1 } }),
      pod({ waiting: { reason: "CrashLoopBackOff" } }, { name: "b", creationTimestamp: "2026-01-02T00:00:00Z" }),
    ];
    const cause = "Pod b: its container main keeps crashing (CrashLoopBackOff)";
    expect(await judged(web, 0, pods)).toEqual(["failed", undefined, `ProgressDeadlineExceeded: ${cause}`]);
    expect(await judged(web, 0, FORBIDDEN)).toEqual(["failed", undefined, "ProgressDeadlineExceeded"]);
  });
});
