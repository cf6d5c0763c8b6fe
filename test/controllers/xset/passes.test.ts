// What a set decides, one pass at a time. What needs watches, timers or the garbage collector is in scenarios.test.ts.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CollaSet, ResourceContext } from "../../../src/controllers/xset/index.ts";
import { controllerOf } from "../../../src/index.ts";
import { ControllerRevision, PersistentVolumeClaim, Pod, StorageClass } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import {
  CONTROLLER,
  claim,
  claimOf,
  conditionOf,
  container,
  FIRST,
  has,
  idOf,
  imageOf,
  NEW_IMAGE,
  nameOf,
  newImage,
  now,
  OLD_IMAGE,
  operationLabels,
  ops,
  own,
  PROTECTION,
  partition,
  policy,
  restingEntry,
  retain,
  revisionOf,
  STAND_INS,
  startReplacement,
  step,
  uidOf,
} from "./support.ts";
import { useTurns } from "./turns.ts";

const cluster = useTurns();
const { deploy, prepare } = cluster;

describe.concurrent("creating and scaling", () => {
  test("scale-in takes the Pod that is not ready, and its entry", async () => {
    const web = await deploy();
    const [, ...others] = await web.pods();
    web.kubelet({ ready: (pod) => idOf(pod) !== 0 });
    await web.rest();
    expect(await web.status()).toMatchObject({ readyReplicas: 2, availableReplicas: 2 });
    await web.change({ replicas: 2 });
    expect((await web.converged()).map(uidOf)).toEqual(others.map(uidOf));
    expect(await web.ids()).toEqual([1, 2]);
  });

  test("a Pod named in podToDelete is recreated under its ID", async () => {
    const web = await deploy();
    const [a, b, c] = await web.pods();
    await web.change({ scaleStrategy: { podToDelete: [nameOf(a)] } });
    await web.rest();
    expect(await web.pod(a)).toBeUndefined();
    const pods = await web.converged();
    expect(pods.map(idOf)).toEqual([0, 1, 2]);
    expect(pods.slice(1).map(uidOf)).toEqual([b, c].map(uidOf));
  });

  test("with fewer replicas too, only the named Pod goes, for good", async () => {
    const web = await deploy();
    const [a, b, c] = await web.pods();
    const history = await web.history();
    await web.change({ replicas: 2, scaleStrategy: { podToDelete: [nameOf(b)] } });
    expect((await web.converged()).map(uidOf)).toEqual([a, c].map(uidOf));
    expect(await history.stop()).toMatchObject({ created: 0, deleted: 1 });
  });

  test("a scale-in that has begun is carried out even if replicas rises again", async () => {
    const web = await deploy({ replicas: 1 });
    const [pod] = await web.pods();
    await web.hold(pod, PROTECTION);
    await web.change({ replicas: 0 });
    await web.rest();
    expect(has(await web.pod(pod), ops("preparing-to-delete"))).toBe(true);
    await web.change({ replicas: 1 });
    await web.rest();
    await web.release(pod);
    await web.rest();
    expect(await web.pod(pod)).toBeUndefined();
    await web.converged();
  });

  test.for([
    ["the scale-in", false],
    ["somebody else", true],
  ])("a lost Pod comes back with its own ID and claim, when %s deletes one that is leaving", async ([, early]) => {
    const web = await deploy(claim());
    const [leaving, kept, lost] = await web.pods();
    await web.hold(leaving, PROTECTION);
    await web.change({ replicas: 2, scaleStrategy: { podToDelete: [nameOf(leaving)] } });
    await web.rest();
    expect(has(await web.pod(leaving), ops("preparing-to-delete"))).toBe(true);
    await cluster.client.delete(Pod, lost);
    await web.rest();
    // The remover would race with the scale-in for a marked Pod, and would leave its claim behind.
    expect(has(await web.pod(leaving), own("to-delete"))).toBe(false);
    if (early) await cluster.client.delete(Pod, leaving);
    await web.release(leaving);
    await web.rest();
    expect(await web.pod(leaving)).toBeUndefined();
    const pods = await web.converged();
    expect(pods.map(idOf)).toEqual([1, 2]);
    expect(pods.map(claimOf)).toEqual([kept, lost].map(claimOf));
  });

  test("a template that the API server refuses is reported, and a corrected one takes over", async () => {
    const web = await prepare();
    await web.create({ ...container({ name: "Not A Name" }), updateStrategy: { rollingUpdate: { byLabel: {} } } });
    await web.rest();
    expect(await web.condition("Scale")).toMatchObject({
      status: "False",
      reason: "ScaleOutFailed",
      message: expect.stringContaining("Not A Name"),
    });
    await web.change(container({}));
    await web.converged();
    expect(await web.condition("Scale")).toMatchObject({ status: "True" });
  });

  test("a lost context is restored from the Pods, and a failed Pod's ID is reused", async () => {
    const web = await deploy();
    const [a] = await web.pods();
    await cluster.client.delete(ResourceContext, web.key);
    await web.rest();
    expect(await web.ids()).toEqual([0, 1, 2]);
    await cluster.client.patch(Pod, a, { status: { phase: "Failed" } }, { subresource: "status" });
    expect((await web.podsOnceThereAre(4)).map(idOf)).toEqual([0, 0, 1, 2]);
  });

  test("a selector that does not match is rejected, and the set can still be deleted", async () => {
    const web = await deploy();
    const before = await web.pods();
    await web.change({ selector: { matchLabels: { app: "other" } } });
    expect(await web.rest()).toMatchObject({ outcome: "terminal" });
    expect(await web.condition("Scale")).toMatchObject({ status: "False", reason: "InvalidSpec" });
    expect(web.reasons()).toContain("InvalidSpec");
    expect(await web.pods()).toEqual(before);
    await web.delete();
    await web.gone();
    expect(await web.pods()).toEqual([]);
  });

  test("a set with no spec at all is rejected and can be deleted", async () => {
    const web = await prepare();
    await cluster.client.create(CollaSet, { metadata: web.key });
    await web.rest();
    expect(await web.condition("Scale")).toMatchObject({ reason: "InvalidSpec" });
    await web.delete();
    await web.gone();
  });

  test("a paused set changes no Pod", async () => {
    const web = await deploy();
    const before = await web.pods();
    await web.change({ paused: true, replicas: 5, ...newImage });
    await web.rest();
    expect(await web.status()).toMatchObject({ observedGeneration: 2, replicas: 3, updatedReplicas: 0 });
    expect(await web.pods()).toEqual(before);
    await web.change({ paused: false });
    await web.converged();
  });
});

test("a pass that nears its budget stops, and the next carries on", async () => {
  const web = await prepare();
  await web.create({ replicas: 20 });
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  // The three creates of the first two waves use up over two thirds of the minute that a run has.
  function before({ method, resource }) {
    if (method === "POST" && resource === "pods") vi.advanceTimersByTime(14_000);
  }
  expect(await web.pass({ before })).toMatchObject({ outcome: "continue", error: undefined });
  const first = await web.pods();
  expect(first).toHaveLength(3);

  expect(await web.pass()).toMatchObject({ outcome: "success" });
  const all = await web.pods();
  expect(all.map(idOf)).toEqual([...Array(20).keys()]);
  expect(all.slice(0, 3).map(uidOf)).toEqual(first.map(uidOf));
});

describe.concurrent("updating", () => {
  test("an annotation changes in place, with no restart", async () => {
    const web = await deploy();
    const before = await web.pods();
    await web.change({ template: { metadata: { annotations: { note: "hello" } } } });
    const after = await web.converged();
    const running = (pod) => [uidOf(pod), pod.status.containerStatuses];
    expect(after.map(running)).toEqual(before.map(running));
    expect(after.map((pod) => pod.metadata.annotations)).toEqual(Array(3).fill({ note: "hello" }));
  });

  test("an update to another name of the same image ends, after a restart", async () => {
    const web = await deploy({ replicas: 1 });
    web.kubelet({ aliasOf: () => OLD_IMAGE });
    await web.change(newImage);
    const [pod] = await web.converged();
    expect(pod.status.containerStatuses).toMatchObject([{ image: OLD_IMAGE, restartCount: 1 }]);
  });

  test("a rollback from an image that never ran ends", async () => {
    const web = await deploy({ replicas: 1 });
    const before = await web.pods();
    web.kubelet({ canPull: (image) => image === OLD_IMAGE });
    await web.change(newImage);
    await web.rest();
    expect(await web.status()).toMatchObject({ availableReplicas: 0, operatingReplicas: 1 });
    await web.change(container({}));
    expect((await web.converged()).map(uidOf)).toEqual(before.map(uidOf));
  });

  test("a Pod that has failed is recreated, since an edit would never take effect", async () => {
    const spec = { replicas: 1, namingStrategy: { podNamingSuffixPolicy: "PersistentSequence" } };
    const web = await deploy(spec);
    const [failed] = await web.pods();
    await cluster.client.patch(Pod, failed, { status: { phase: "Failed" } }, { subresource: "status" });
    await web.change(newImage);
    expect((await web.converged()).map(uidOf)).not.toEqual([uidOf(failed)]);
  });

  test.for([
    ["paused", { paused: true }],
    ["made invalid", { replicas: -1 }],
    ["given the policy Replace", policy("Replace")],
  ])("Pods that were waiting to be updated return to service when the set is %s", async ([, change]) => {
    const web = await deploy({ replicas: 2, updateStrategy: { operationDelaySeconds: 600 } });
    const before = await web.pods();
    const serving = () => Promise.all(before.map(async (pod) => has(await web.pod(pod), ops("service-available"))));
    web.kubelet({ canPull: (image) => image === OLD_IMAGE });
    await web.change(newImage);
    await web.rest();
    expect(await serving()).toEqual([false, false]);
    await web.change(change);
    await web.rest();
    expect(await serving()).toEqual([true, true]);
  });

  test.for(["InPlaceIfPossible", "Recreate"])(
    "under %s, a Pod is left alone until its kubelet reports",
    async (name) => {
      const web = await deploy({ replicas: 1, ...policy(name) });
      const [before] = await web.pods();
      web.kubelet({ ignore: () => true });
      await web.change(newImage);
      await web.rest();
      expect((await web.pods()).map((pod) => [uidOf(pod), imageOf(pod)])).toEqual([[uidOf(before), OLD_IMAGE]]);
      web.kubelet({});
      expect((await web.converged()).map(imageOf)).toEqual([NEW_IMAGE]);
    },
  );

  test("a Pod that was edited before a pause returns to service, but only after its restart", async () => {
    const web = await deploy({ replicas: 1 });
    web.kubelet({ ignore: (pod) => imageOf(pod) === NEW_IMAGE });
    await web.change(newImage);
    await web.rest();
    await web.change({ paused: true });
    await web.rest();
    expect(await web.status()).toMatchObject({ updatedReplicas: 1, operatingReplicas: 1 });
    web.kubelet({});
    await web.converged();
  });

  test.for([
    ["replaced in an update", "updateStrategy", (web) => web.change({ ...newImage, ...policy("Replace") })],
    ["labelled to-delete", "scaleStrategy", (web, pod) => web.label(pod, { [own("to-delete")]: now() })],
  ])("a Pod that is %s waits out the delay of %s, out of service", async ([, strategy, act]) => {
    const web = await deploy({ replicas: 1, [strategy]: { operationDelaySeconds: 600 } });
    const [pod] = await web.pods();
    await act(web, pod);
    await web.rest();
    expect(conditionOf(await web.pod(pod), "Ready")).toBe("False");
    expect(web.runs().filter(({ requeueAfterMs }) => requeueAfterMs > 500_000)).not.toEqual([]);
    await web.label(pod, { [step("operate", "pod-delete")]: `${Date.now() - 600_000}000000` });
    await web.converged();
    expect(await web.pod(pod)).toBeUndefined();
  });

  test.for([
    ["an env var", container({ env: [{ name: "MODE", value: "new" }] })],
    [
      "an env var under InPlaceOnly",
      { ...container({ env: [{ name: "MODE", value: "new" }] }), ...policy("InPlaceOnly") },
    ],
    ["an image under Recreate", { ...newImage, ...policy("Recreate") }],
  ])("%s recreates the Pods under their IDs", async ([, change]) => {
    const web = await deploy();
    const before = (await web.pods()).map(uidOf);
    web.kubelet({ ignore: (pod) => !before.includes(uidOf(pod)) });
    await web.change(change);
    await web.rest();
    const pods = (await web.pods()).map((pod) => [idOf(pod), before.includes(uidOf(pod)), has(pod, ops("completing"))]);
    expect(pods).toEqual([0, 1, 2].map((id) => [id, false, true]));
    web.kubelet({});
    const [pod] = await web.converged();
    expect((await web.entries()).map(({ data }) => data)).toEqual(Array(3).fill(restingEntry(revisionOf(pod))));
  });

  test("a partition holds Pods back, and one that is deleted returns at its own revision", async () => {
    const web = await deploy(partition(2));
    await web.change(newImage);
    const pods = await web.converged({ updatedReplicas: 1 });
    expect(await web.status()).toMatchObject({ updatedReplicas: 1, currentRevision: FIRST });

    await cluster.client.delete(
      Pod,
      pods.find((pod) => imageOf(pod) === OLD_IMAGE),
    );
    expect((await web.converged({ updatedReplicas: 1 })).map(imageOf)).toEqual(pods.map(imageOf));

    await web.change(partition(0));
    expect((await web.converged()).map(imageOf)).toEqual(Array(3).fill(NEW_IMAGE));
    expect((await web.status()).currentRevision).not.toBe(FIRST);
  });

  test.for([
    ["cannot be had", {}, { canPull: (image) => image === OLD_IMAGE }],
    ["is never ready", {}, { ready: (pod) => imageOf(pod) === OLD_IMAGE }],
    ["is never ready in a new Pod", policy("Recreate"), { ready: (pod) => imageOf(pod) === OLD_IMAGE }],
  ])("restoring the template repairs a partition's canary whose image %s", async ([, spec, kubelet]) => {
    const web = await deploy(spec);
    web.kubelet(kubelet);
    await web.change({ ...newImage, ...partition(2) });
    await web.rest();
    expect(await web.status()).toMatchObject({ updatedReplicas: 1, availableReplicas: 2 });
    await web.change(container({}));
    expect((await web.converged()).map(imageOf)).toEqual(Array(3).fill(OLD_IMAGE));
  });

  test.for(["InPlaceIfPossible", "Recreate"])("under %s, a canary that has served stays behind it", async (name) => {
    const web = await deploy(policy(name));
    await web.change({ ...newImage, ...partition(2) });
    const pods = await web.converged({ updatedReplicas: 1 });
    web.kubelet({ ready: (pod) => imageOf(pod) === OLD_IMAGE });
    await web.change(container({}));
    await web.rest();
    expect(await web.status()).toMatchObject({ availableReplicas: 2, operatingReplicas: 0 });
    expect((await web.pods()).map(imageOf)).toEqual(pods.map(imageOf));
  });

  test("by label, only the labelled Pod is updated, and it loses the label", async () => {
    const web = await deploy({ updateStrategy: { rollingUpdate: { byLabel: {} } } });
    await web.change(newImage);
    const [, chosen] = await web.converged({ updatedReplicas: 0 });
    await web.label(chosen, { [own("update-included")]: "true" });
    const pods = await web.converged({ updatedReplicas: 1 });
    expect(pods.map(imageOf)).toEqual([OLD_IMAGE, NEW_IMAGE, OLD_IMAGE]);
    expect(has(pods[1], own("update-included"))).toBe(false);
  });

  test("raising the partition cancels updates that a finalizer held back", async () => {
    const web = await deploy();
    const before = await web.pods();
    await Promise.all(before.map((pod) => web.hold(pod, PROTECTION)));
    await web.change(newImage);
    await web.rest();
    expect(await web.status()).toMatchObject({ operatingReplicas: 3, availableReplicas: 0 });
    await web.change(partition(3));
    const after = await web.converged({ updatedReplicas: 0 });
    expect(after.map((pod) => [uidOf(pod), pod.spec])).toEqual(before.map((pod) => [uidOf(pod), pod.spec]));
    expect(after.flatMap(operationLabels)).toEqual([]);
  });

  test("an update waits out its delay, and a rollback meanwhile puts the Pod back in service", async () => {
    const web = await deploy({ replicas: 1, updateStrategy: { operationDelaySeconds: 3600 } });
    await web.change(newImage);
    await web.rest();
    expect(has((await web.pods())[0], step("operate"))).toBe(true);
    expect((await web.rest()).requeueAfterMs).toBeGreaterThan(3_000_000);
    await web.change(container({}));
    expect((await web.converged()).map(revisionOf)).toEqual([FIRST]);
  });

  test("scale-in takes over from a waiting update, and the update does not cancel it", async () => {
    const web = await deploy({
      replicas: 1,
      updateStrategy: { operationDelaySeconds: 3600 },
      scaleStrategy: { operationDelaySeconds: 3600 },
    });
    await web.change(newImage);
    await web.rest();
    expect(has((await web.pods())[0], step("operate"))).toBe(true);
    const [updating] = await web.pods();
    await web.change({ replicas: 0, ...container({}) });
    await web.rest();
    const granted = updating.metadata.labels[step("operate")];
    expect((await web.pod(updating)).metadata.labels).toMatchObject({
      [step("operation-type")]: "scale-in",
      [step("operate")]: granted,
    });
  });
});

describe.concurrent("replacing", () => {
  test("the origin goes only once its replacement is available", async () => {
    const web = await deploy(partition(3));
    await web.change(newImage);
    const { origin, replacement } = await startReplacement(web);
    expect(replacement.metadata.labels).toMatchObject({
      [own("instance-id")]: "3",
      [own("replace-pair-origin-name")]: nameOf(origin),
      "controller-revision-hash": FIRST,
    });
    expect((await web.pod(origin)).metadata.labels[own("replace-pair-new-id")]).toBe("3");
    expect(has(await web.pod(origin), own("to-delete"))).toBe(false);
    expect(await web.entries()).toMatchObject([
      { data: { ReplaceNewPodID: "3" } },
      {},
      {},
      { data: { ReplaceOriginPodID: "0" } },
    ]);

    web.kubelet({});
    expect((await web.converged({ updatedReplicas: 0 })).map(idOf)).toEqual([1, 2, 3]);
    expect(await web.entries()).toEqual([1, 2, 3].map((id) => ({ id, data: restingEntry() })));
  });

  test("removing the label discards an unavailable replacement, and sets its claim aside", async () => {
    const web = await deploy({ ...claim(), ...retain("whenScaled") });
    const before = await web.pods();
    const { origin } = await startReplacement(web);
    await web.label(origin, { [own("to-replace")]: null });
    const after = await web.converged();
    expect(after.map((pod) => [uidOf(pod), pod.metadata.labels])).toEqual(
      before.map((pod) => [uidOf(pod), pod.metadata.labels]),
    );
    expect((await web.entries()).map(({ id, data }) => [id, Object.keys(data)])).toEqual(
      [0, 1, 2].map((id) => [id, Object.keys(restingEntry())]),
    );
    expect((await web.claims()).map(idOf)).toEqual([0, 1, 2, Number.NaN]);
  });

  test("a replacement that the template has overtaken is itself replaced, while the origin serves", async () => {
    const web = await deploy({ replicas: 1, ...policy("Replace") });
    const history = await web.history();
    web.kubelet({ ready: (pod) => imageOf(pod) !== "broken" });
    await web.change(container({ image: "broken" }));
    await web.podsOnceThereAre(2);
    await web.change(newImage);
    expect((await web.converged()).map(imageOf)).toEqual([NEW_IMAGE]);
    expect(await history.stop()).toEqual({ created: 2, deleted: 2, most: 2, fewestAvailable: 1, sharedIds: [] });
  });

  test("a replacement and a scale-out in one pass get different IDs", async () => {
    const web = await deploy();
    const history = await web.history();
    await web.label((await web.pods())[0], { [own("to-replace")]: now() });
    await web.change({ replicas: 4 });
    expect((await web.converged()).map(idOf)).toEqual([1, 2, 3, 4]);
    expect(await history.stop()).toMatchObject({ created: 2, sharedIds: [] });
  });

  test("scaling in an origin takes its unavailable replacement too", async () => {
    const web = await deploy();
    const { origin } = await startReplacement(web);
    await web.change({ replicas: 2, scaleStrategy: { podToDelete: [nameOf(origin)] } });
    expect((await web.converged()).map(idOf)).toEqual([1, 2]);
    expect(await web.ids()).toEqual([1, 2]);
  });
});

describe.concurrent("revisions", () => {
  test("with a history limit of 1, three revisions remain after six rollouts", async () => {
    const web = await deploy({ replicas: 1, historyLimit: 1 });
    for (let version = 1; version <= 6; version++) {
      await web.change(container({ image: `example.com/web:${version}` }));
      await web.converged();
    }
    expect((await web.revisions()).map(({ revision }) => revision)).toEqual([5, 6, 7]);
  });

  test("a foreign revision with the same name is a collision", async () => {
    const web = await prepare();
    await cluster.client.create(ControllerRevision, {
      metadata: { namespace: web.namespace, name: FIRST },
      revision: 1,
      data: {},
    });
    await web.create();
    await web.converged({ collisionCount: 1, updatedRevision: "web-c87d57f97" });
  });

  test("an ownerless revision is adopted only through matchLabels", async () => {
    const web = await prepare();
    const stray = await cluster.client.create(ControllerRevision, {
      metadata: { namespace: web.namespace, name: "stray", labels: { app: "web" } },
      revision: 7,
      data: {},
    });
    await web.create({
      replicas: 0,
      selector: { matchLabels: undefined, matchExpressions: [{ key: "app", operator: "Exists" }] },
    });
    await web.converged();
    expect(controllerOf(await cluster.client.get(ControllerRevision, stray))).toBeUndefined();
    await web.change({ selector: { matchLabels: { app: "web" } } });
    await web.converged();
    expect((await web.revisions()).map((r) => [nameOf(r), r.revision, controllerOf(r)?.name])).toEqual([
      ["stray", 7, "web"],
      [FIRST, 8, "web"],
    ]);
    expect((await web.rest()).writes).toEqual([]);
  });
});

describe.concurrent("membership", () => {
  test("a Pod is excluded and included again with its claim, and none is created or deleted", async () => {
    const web = await deploy(claim());
    const [a] = await web.pods();
    const history = await web.history();
    const both = async () => [
      await web.pod(a),
      await cluster.client.get(PersistentVolumeClaim, { namespace: web.namespace, name: claimOf(a) }),
    ];
    const state = async () =>
      (await both()).map((object) => [controllerOf(object)?.name, object.metadata.labels[own("orphaned")]]);

    await web.change({ replicas: 2, scaleStrategy: { podToExclude: [nameOf(a)] } });
    await web.converged();
    expect(await state()).toEqual(Array(2).fill([undefined, "true"]));
    expect(await web.ids()).toEqual([1, 2]);

    await web.change({ replicas: 3, scaleStrategy: { podToExclude: null, podToInclude: [nameOf(a)] } });
    expect((await web.converged()).map(uidOf)).toContain(uidOf(a));
    expect(await state()).toEqual(Array(2).fill(["web", undefined]));
    expect(await history.stop()).toMatchObject({ created: 0, deleted: 0 });
  });

  test("requests that cannot be met are refused, and hold nothing up", async () => {
    const web = await deploy();
    const [a] = await web.pods();
    const metadata = { namespace: web.namespace, name: "stranger", labels: { "kusionstack.io/control": "true" } };
    await cluster.client.create(Pod, { metadata, spec: container({}).template.spec });
    await web.change({
      replicas: 4,
      scaleStrategy: { podToExclude: [nameOf(a)], podToInclude: [nameOf(a), "stranger", "absent"] },
    });
    expect((await web.converged()).map(nameOf)).not.toContain("stranger");
    expect(controllerOf(await web.pod(a)).name).toBe("web");
    await web.rest();
    expect(web.reasons()).toEqual(
      expect.arrayContaining(["DupExIncludedTarget", "IncludeNotAllowed", "ExcludeIncludeNotAllowed"]),
    );
  });

  test("excluding a replacement waits until it has replaced its origin", async () => {
    const web = await deploy();
    const { replacement } = await startReplacement(web);
    await web.label(replacement, { [own("to-exclude")]: "true" });
    await web.rest();
    expect(controllerOf(await web.pod(replacement)).name).toBe("web");
    web.kubelet({});
    await web.rest();
    expect(has(await web.pod(replacement), own("orphaned"))).toBe(true);
    await web.converged();
  });

  test("a matching Pod is not adopted, and one that stops matching is released", async () => {
    const web = await deploy();
    const [a] = await web.pods();
    const metadata = { namespace: web.namespace, name: "stranger", labels: a.metadata.labels };
    const stranger = await cluster.client.create(Pod, { metadata, spec: container({}).template.spec });
    await web.label(a, { app: null });
    await web.rest();
    expect(controllerOf(await web.pod(a))).toBeUndefined();
    expect((await web.converged()).map(idOf)).toEqual([0, 1, 2]);
    expect(controllerOf(await web.pod(stranger))).toBeUndefined();
  });
});

describe.concurrent("claims", () => {
  test.for([
    ["Retain reuses the claim", retain("whenScaled"), true],
    ["the default deletes the claim and makes another", {}, false],
  ])("scaling in and out: %s", async ([, retention, retained]) => {
    const web = await deploy({ ...claim(), ...retention });
    const before = await web.pods();
    await web.change({ replicas: 2, scaleStrategy: { podToDelete: [nameOf(before[1])] } });
    await web.converged();
    expect((await web.claims()).map(idOf)).toEqual(retained ? [0, 1, 2] : [0, 2]);
    await web.change({ replicas: 3 });
    const after = await web.converged();
    expect(claimOf(after[1]) === claimOf(before[1])).toBe(retained);
    expect((await web.claims()).map(nameOf)).toEqual(after.map(claimOf));
  });

  const sizeOf = ({ spec }) => spec.resources.requests.storage;
  const reported = async (web, reason, text) => {
    await web.rest();
    const message = expect.stringContaining(text);
    expect(await web.condition("SubResourcesCurrent")).toMatchObject({ status: "False", reason, message });
  };

  /** A set whose claims are bound, as only such a claim can grow, in a class of its own. */
  async function deployBound(allowVolumeExpansion, spec = {}) {
    const { client } = cluster;
    const web = await cluster.prepare();
    const storageClassName = web.namespace;
    const metadata = { name: storageClassName };
    await client.create(StorageClass, { metadata, provisioner: "example.com/none", allowVolumeExpansion });
    const sized = (size, metadata = {}) => claim(size, { storageClassName }, metadata);
    await web.create({ ...sized("1Gi"), ...spec });
    const pods = await web.converged();
    for (const one of await web.claims()) {
      await client.patch(PersistentVolumeClaim, one, { status: { phase: "Bound" } }, { subresource: "status" });
    }
    // The API server's admission reads classes from a cache.
    const [first] = await web.claims();
    const larger = JSON.stringify({ spec: { resources: { requests: { storage: "2Gi" } } } });
    const dryRun = ["patch", "pvc", nameOf(first), "-n", web.namespace, "-p", larger, "--dry-run=server"];
    const canGrow = () => eventually(() => cluster.kubectl(...dryRun)).toContain("patched");
    if (allowVolumeExpansion) await canGrow();
    return { web, pods, sized, canGrow };
  }

  test.for(["InPlaceIfPossible", "Recreate", "Replace"])(
    "under %s, claims follow new labels and a larger size in place, and stay through a rollback",
    async (podUpgradePolicy) => {
      const { web, pods, sized } = await deployBound(true, { replicas: 1, updateStrategy: { podUpgradePolicy } });
      const [before] = await web.claims();
      await cluster.client.patch(PersistentVolumeClaim, before, { metadata: { labels: { theirs: "kept" } } });
      const state = async () => {
        expect((await web.converged()).map(uidOf)).toEqual(pods.map(uidOf));
        return (await web.claims()).map((one) => [uidOf(one), sizeOf(one), one.metadata.labels]);
      };

      await web.change(sized("2Gi", { labels: { backup: "daily", app: "other" } }));
      const labels = { ...before.metadata.labels, theirs: "kept" };
      const edited = { ...labels, backup: "daily", [own("pvc-template-hash")]: expect.any(String) };
      expect(await state()).toEqual([[uidOf(before), "2Gi", edited]]);
      expect((await web.rest()).writes).toEqual([]);

      await web.change(sized("1Gi"));
      expect(await state()).toEqual([[uidOf(before), "2Gi", labels]]);
      await reported(web, "KeptInDoubt", "differs from its template in spec.resources.requests.storage");
    },
  );

  test("an expansion that the cluster refuses is reported, holds nothing up, and is made once it is allowed", async () => {
    const { web, pods, sized, canGrow } = await deployBound(false, { replicas: 1 });
    await web.change({ ...sized("2Gi", { labels: { backup: "daily" } }), ...container({ image: NEW_IMAGE }) });
    expect((await web.converged()).map((pod) => [claimOf(pod), imageOf(pod)])).toEqual([[claimOf(pods[0]), NEW_IMAGE]]);
    await reported(web, "EditRefused", "must support resize");
    expect((await web.claims()).map((one) => [sizeOf(one), one.metadata.labels.backup])).toEqual([["1Gi", "daily"]]);

    await cluster.client.patch(StorageClass, web.namespace, { allowVolumeExpansion: true });
    await canGrow();
    await web.rest();
    expect((await web.claims()).map(sizeOf)).toEqual(["2Gi"]);
    expect(await web.condition("SubResourcesCurrent")).toMatchObject({ status: "True" });
  });

  test("a partition holds back an expansion, and a Pod that is lost behind it keeps its claim", async () => {
    const { web, pods, sized } = await deployBound(true, { replicas: 2 });
    await web.change({ ...sized("2Gi"), ...partition(1) });
    await web.rest();
    expect((await web.claims()).map(sizeOf).sort()).toEqual(["1Gi", "2Gi"]);

    await web.change({ ...claim("2Gi", { storageClassName: "another" }), ...partition(2) });
    await web.rest();
    for (const pod of pods) await cluster.client.delete(Pod, pod);
    expect((await web.converged({ updatedReplicas: 0 })).map(claimOf)).toEqual(pods.map(claimOf));
  });

  test.for([
    ["another class", claim("1Gi", { storageClassName: "fast" })],
    ["another name", claim("1Gi", {}, { name: "renamed" })],
  ])(
    "%s gives the Pod a new claim, and the old one is kept, reported and used again in a rollback",
    async ([, edited]) => {
      const web = await deploy({ replicas: 1, ...claim() });
      const [old] = await web.claims();
      await web.change(edited);
      const [{ spec }] = await web.converged();
      const made = (await web.claims()).find((one) => uidOf(one) !== uidOf(old));
      expect(spec.volumes.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? [])).toEqual([nameOf(made)]);
      await reported(web, "KeptUnused", nameOf(old));

      await web.change(claim());
      expect((await web.converged()).map(claimOf)).toEqual([nameOf(old)]);
      await cluster.client.delete(PersistentVolumeClaim, made);
      await web.rest();
      expect(await web.condition("SubResourcesCurrent")).toMatchObject({ status: "True" });
    },
  );

  test("the claim of a replaced Pod is kept and reported, and no later Pod with that ID is given it", async () => {
    const web = await deploy({ replicas: 1, ...claim(), updateStrategy: { podUpgradePolicy: "Replace" } });
    const [old] = await web.claims();
    await web.change(container({ image: NEW_IMAGE }));
    await web.converged();
    await reported(web, "KeptUnused", nameOf(old));
    await web.change({ replicas: 2 });
    const pods = await web.converged();
    expect(pods.map(idOf)).toContain(idOf(old));
    expect(pods.map(claimOf)).not.toContain(nameOf(old));
    expect((await web.claims()).map(uidOf)).toContain(uidOf(old));
  });

  test("a claim template displaces a volume at the next recreation, and its claims outlast it", async () => {
    const { containers } = container({ volumeMounts: [{ name: "data", mountPath: "/data" }] }).template.spec;
    const volume = { name: "data", emptyDir: {} };
    const web = await deploy({ replicas: 1, template: { spec: { containers, volumes: [volume] } } });
    const [first] = await web.pods();
    await web.change(claim());
    expect((await web.converged()).map(uidOf)).toEqual([uidOf(first)]);
    await cluster.client.delete(Pod, first);
    expect((await web.converged()).map(claimOf)).toEqual((await web.claims()).map(nameOf));
    const [kept] = await web.claims();
    await web.change({ volumeClaimTemplates: null });
    const [last] = await web.converged();
    expect(last.spec.volumes).toContainEqual(volume);
    await reported(web, "KeptUnused", nameOf(kept));
    expect((await web.claims()).map(uidOf)).toEqual([uidOf(kept)]);
  });

  test("retained claims outlive the set, and its successor reuses them by ID", async () => {
    const spec = { ...claim(), ...retain("whenDeleted") };
    const web = await deploy(spec);
    const before = (await web.pods()).map(claimOf);
    await web.delete();
    await web.gone();
    expect((await web.claims()).map((c) => [nameOf(c), c.metadata.ownerReferences])).toEqual(
      before.map((name) => [name, undefined]),
    );
    const successor = await web.create(spec);
    expect((await web.converged()).map(claimOf)).toEqual(before);
    expect((await web.claims()).map((c) => controllerOf(c).uid)).toEqual(Array(3).fill(uidOf(successor)));
  });
});

// As beside KusionStack's own controllers. The tests play their part.
describe.concurrent("without the stand-ins", () => {
  async function deployAlone(spec = {}) {
    const web = await prepare({
      [CONTROLLER]: { gate: false, reclaimScaleStrategy: true },
      [STAND_INS]: { gate: false, remover: false },
    });
    await web.create(spec);
    await web.rest();
    expect(await web.status()).toMatchObject({ readyReplicas: 3, availableReplicas: 0 });
    for (const pod of await web.pods()) await web.label(pod, { [ops("service-available")]: now() });
    await web.converged();
    return web;
  }

  test("scale-in waits for the grant, and then for its own delay", async () => {
    const web = await deployAlone({
      scaleStrategy: { operationDelaySeconds: 3600 },
      updateStrategy: { operationDelaySeconds: 0 },
    });
    await web.change({ replicas: 2 });
    expect(await web.rest()).toMatchObject({ outcome: "success" });
    const pods = await web.pods();
    const asked = pods.filter((pod) => pod.metadata.labels[step("operation-type")] === "scale-in");
    expect([pods.length, asked.length]).toEqual([3, 1]);

    const grant = (msAgo) => web.label(asked[0], { [step("operate")]: `${Date.now() - msAgo}000000` });
    await grant(0);
    expect((await web.rest()).requeueAfterMs).toSatisfy((ms) => ms > 3_000_000 && ms <= 3_600_000);
    expect(await web.pods()).toHaveLength(3);
    await grant(3_600_000);
    expect((await web.converged()).map(uidOf)).not.toContain(uidOf(asked[0]));
  });

  test("an update cancels an operation of another type before it begins", async () => {
    const web = await deployAlone();
    const [a] = await web.pods();
    await web.label(a, { [step("operating")]: now(), [step("operation-type")]: "restart", [step("operate")]: now() });
    await web.change(container({ image: NEW_IMAGE }));
    await web.rest();
    const waiting = await web.pod(a);
    expect(waiting.metadata.labels).toMatchObject({
      [step("operation-type")]: "restart",
      [step("undo-operation-type")]: "restart",
    });
    expect(imageOf(waiting)).not.toBe(NEW_IMAGE);

    await web.label(
      a,
      Object.fromEntries(["operating", "operation-type", "operate", "undo-operation-type"].map((s) => [step(s), null])),
    );
    await web.rest();
    expect((await web.pod(a)).metadata.labels[step("operation-type")]).toBe("update");
  });

  test("a marked Pod stays until somebody deletes it, and its name is then reclaimed", async () => {
    const web = await deployAlone();
    const [a] = await web.pods();
    await web.change({ scaleStrategy: { podToDelete: [nameOf(a)] } });
    await web.rest();
    expect(has(await web.pod(a), own("to-delete"))).toBe(true);
    expect((await web.get()).spec.scaleStrategy).toEqual({ podToDelete: [nameOf(a)] });
    await cluster.client.delete(Pod, a);
    await web.rest();
    expect((await web.get()).spec.scaleStrategy).toEqual({});
  });

  test("names are reclaimed once excluded or included, and not when refused", async () => {
    const web = await deployAlone();
    const [a] = await web.pods();
    await web.change({ replicas: 2, scaleStrategy: { podToExclude: [nameOf(a)] } });
    await web.converged();
    expect((await web.get()).spec.scaleStrategy).toEqual({});
    await web.change({ replicas: 3, scaleStrategy: { podToInclude: [nameOf(a), "absent"] } });
    expect((await web.converged()).map(nameOf)).toContain(nameOf(a));
    expect((await web.get()).spec.scaleStrategy).toEqual({ podToInclude: ["absent"] });
  });
});
