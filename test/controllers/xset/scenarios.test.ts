// What needs watches, timers, the garbage collector or workerd. What one set decides is in passes.test.ts.
import { describe, expect, test } from "vitest";
import { PodTransitionRule, ResourceContext } from "../../../src/controllers/xset/index.ts";
import { controllerOf } from "../../../src/index.ts";
import { ConfigMap, Pod } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { useEnvironment } from "./environment.ts";
import { Collar, Herd, Sheep } from "./herd.ts";
import {
  CONTROLLER,
  claim,
  conditionOf,
  container,
  FIRST,
  GATE,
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
  revisionOf,
  sidecar,
  sidecarOf,
  step,
  uidOf,
} from "./support.ts";

// This Worker has no webhooks, which would refuse the rules that cannot be evaluated.
const cluster = useEnvironment({
  worker: "test/controllers/xset/herd-worker.ts",
  crds: [Herd, Sheep, Collar],
  settings: { [CONTROLLER]: { reclaimScaleStrategy: true } },
});
const { deploy, prepare } = cluster;

const atMost = (maxUnavailableValue) => ({ name: "limit", availablePolicy: { maxUnavailableValue } });
const images = async (web) => (await web.pods()).map(imageOf);
const addRule = (web, rules, metadata = {}) =>
  cluster.env.client.create(PodTransitionRule, {
    metadata: { ...web.key, ...metadata },
    spec: { selector: { matchLabels: { app: "web" } }, rules },
  });
const untilPod = (web, pod, holds) => eventually(() => web.pod(pod)).toSatisfy(holds);

describe.concurrent("a set", () => {
  test("the sample gets a finalizer, a revision, a context and three Pods", async () => {
    const web = await prepare();
    web.kubelet({ ignore: () => true });
    await web.create();
    const pods = await web.podsOnceThereAre(3);
    expect(pods.map((pod) => [idOf(pod), revisionOf(pod), has(pod, ops("creating"))])).toEqual(
      [0, 1, 2].map((id) => [id, FIRST, true]),
    );
    expect((await web.get()).metadata.finalizers).toEqual(["apps.kusionstack.io/pre-reclaim"]);
    const labels = {
      app: "web",
      "controller.kubernetes.io/hash": "c87d57f96",
      "controller.kubernetes.io/collision": "0",
    };
    expect(await web.revisions()).toMatchObject([{ metadata: { name: FIRST, labels }, revision: 1 }]);

    web.kubelet({});
    expect((await web.converged()).filter((pod) => has(pod, ops("creating")))).toEqual([]);
    expect(await web.entries()).toEqual([0, 1, 2].map((id) => ({ id, data: restingEntry() })));
    expect(await web.status()).toMatchObject({
      ...{ scheduledReplicas: 3, readyReplicas: 3, updatedReadyReplicas: 3, updatedAvailableReplicas: 3 },
      ...{ terminatingReplicas: 0, currentRevision: FIRST, updatedRevision: FIRST },
      conditions: [
        { type: "Scale", status: "True", reason: "Scaled" },
        { type: "Update", status: "True", reason: "Updated" },
      ],
    });
    await eventually(() => web.reasons()).toContain("Scaled");
  });

  test("ten more passes write nothing, and call nothing", async () => {
    const web = await deploy(claim());
    await web.rest();
    for (let pass = 0; pass < 10; pass++) {
      expect(await cluster.env.reconcile(CONTROLLER, web.key)).toMatchObject({
        outcome: "success",
        writes: [],
        calls: 0,
      });
    }
  });

  test("two sets share a pool of IDs", async () => {
    const web = await prepare();
    const sets = [web, web.sibling("api")];
    await Promise.all(sets.map((set) => set.create({ replicas: 2, scaleStrategy: { context: "pool" } })));
    const pods = await Promise.all(sets.map((set) => set.converged()));
    expect(pods.flat().map(idOf).sort()).toEqual([0, 1, 2, 3]);
    await web.delete();
    await web.gone();
    expect(await web.entries("pool")).toMatchObject(pods[1].map((pod) => ({ id: idOf(pod), data: { Owner: "api" } })));
  });

  test("under PersistentSequence a Pod returns by name, once the old one is gone", async () => {
    const web = await deploy({ namingStrategy: { podNamingSuffixPolicy: "PersistentSequence" } });
    const [, old] = await web.pods();
    await web.hold(old);
    await cluster.env.client.delete(Pod, old);
    await web.rest();
    expect(await web.status()).toMatchObject({ replicas: 3, terminatingReplicas: 1 });
    expect(web.writes("create", "pods")).toHaveLength(3);
    await web.release(old);
    const [, returned] = await web.converged({ terminatingReplicas: 0 });
    expect(returned).toMatchObject({ metadata: { name: "web-1" }, spec: { hostname: "web-1" } });
    expect(uidOf(returned)).not.toBe(uidOf(old));
  });

  test("an image changes in place, and the update lasts until the image ID does", async () => {
    const web = await deploy();
    const before = await web.pods();
    await web.label(before[0], { team: "blue" });
    web.kubelet({ ignore: (pod) => imageOf(pod) === NEW_IMAGE });
    await web.change(newImage);
    await eventually(async () => expect((await web.pods()).map(imageOf)).toEqual(Array(3).fill(NEW_IMAGE)));
    await web.rest();
    expect(await web.status()).toMatchObject({ operatingReplicas: 3, availableReplicas: 0 });

    web.kubelet({});
    const after = await web.converged();
    expect(after.map(uidOf)).toEqual(before.map(uidOf));
    expect(after[0].metadata.labels.team).toBe("blue");
    expect(after.flatMap(operationLabels)).toEqual([]);
    expect(after.flatMap((pod) => Object.keys(pod.metadata.annotations ?? {}))).toEqual([]);
    expect(revisionOf(after[0])).not.toBe(FIRST);
    expect(await web.status()).toMatchObject({ currentRevision: revisionOf(after[0]) });
  });

  test("policy Replace starts three Pods before any goes", async () => {
    const web = await deploy(policy("Replace"));
    const history = await web.history();
    web.kubelet({ ready: (pod) => imageOf(pod) === OLD_IMAGE });
    await web.change(newImage);
    await web.podsOnceThereAre(6);
    web.kubelet({});
    expect((await web.converged()).map(imageOf)).toEqual(Array(3).fill(NEW_IMAGE));
    expect(await history.stop()).toEqual({ created: 3, deleted: 3, most: 6, fewestAvailable: 3, sharedIds: [] });
  });

  test("a replacement that turns available just as the set calls its update off is still discarded", async () => {
    const web = await deploy({ replicas: 1, ...policy("Replace") });
    web.kubelet({ ready: (pod) => imageOf(pod) === OLD_IMAGE });
    await web.change(newImage);
    const [origin, replacement] = await web.podsOnceThereAre(2);
    await web.rest();
    const struck = cluster.env.faults.onWrite(
      ({ controller, name }) => controller === CONTROLLER && name === nameOf(origin),
      async () => {
        web.kubelet({});
        await eventually(() => web.pod(replacement)).toSatisfy(
          (pod) => !pod || has(pod, own("to-delete")) || has(pod, ops("service-available")),
        );
      },
    );
    await web.change(partition(1));
    await struck;
    expect((await web.converged({ updatedReplicas: 0 })).map(uidOf)).toEqual([uidOf(origin)]);
  });

  test("a rollback renumbers the old revision, whose bytes arrived unchanged", async () => {
    const a = {
      template: {
        metadata: { annotations: { 10: "<é\u2028>", 9: "" }, creationTimestamp: null },
        ...container({ args: ["a && b > c"] }).template,
      },
    };
    const web = await deploy({ replicas: 1, ...a });
    const [{ metadata }] = await web.revisions();
    const path = `/apis/apps/v1/namespaces/${web.namespace}/controllerrevisions/${metadata.name}?pretty=false`;
    expect(await cluster.env.kubectl("get", "--raw", path)).toContain(
      '"data":{"spec":{"template":{"$patch":"replace","metadata":{"annotations":{"10":"\\u003cé\\u2028\\u003e","9":""},"creationTimestamp":null,"labels":{"app":"web"}},' +
        `"spec":{"containers":[{"args":["a \\u0026\\u0026 b \\u003e c"],"image":"${OLD_IMAGE}","name":"main","resources":{}}]}}}}`,
    );
    await web.change(container({ args: ["b"] }));
    await web.converged();
    await web.change(container({ args: ["a && b > c"] }));
    expect((await web.converged()).map(revisionOf)).toEqual([metadata.name]);
    expect(await web.revisions()).toMatchObject([{ revision: 2 }, { revision: 3, metadata: { uid: metadata.uid } }]);
  });

  test("a name in podToDelete is acted on, and then reclaimed", async () => {
    const web = await deploy({ replicas: 1 });
    const [pod] = await web.pods();
    await web.change({ scaleStrategy: { podToDelete: [nameOf(pod)] } });
    await eventually(async () => (await web.get()).spec.scaleStrategy).toEqual({});
    expect((await web.converged()).map(uidOf)).not.toEqual([uidOf(pod)]);
  });

  test("a PodDecoration's sidecar is added, updated in place, and taken off before the PodDecoration goes", async () => {
    const web = await deploy({ replicas: 1 });
    const side = web.decoration();
    await side.create(sidecar("side:1"));
    const first = await side.reports({ matchedPods: 1, updatedAvailablePods: 1 });
    const [pod] = await web.converged();
    expect(sidecarOf(pod)).toBe("side:1");
    expect(first.details).toEqual([
      { collaSet: "web", affectedReplicas: 1, pods: [{ name: nameOf(pod), revision: first.updatedRevision }] },
    ]);

    await side.change(sidecar("side:2"));
    const second = await side.reports({ updatedAvailablePods: 1 });
    expect(second.currentRevision).not.toBe(first.currentRevision);
    expect((await web.converged()).map((one) => [uidOf(one), sidecarOf(one)])).toEqual([[uidOf(pod), "side:2"]]);

    await side.delete();
    await side.gone();
    expect((await web.converged()).map(sidecarOf)).toEqual([undefined]);
  });

  test("the set waits for every Pod, and then goes with its context", async () => {
    const web = await deploy();
    const [failed, held] = await web.pods();
    await web.hold(held);
    await cluster.env.client.patch(Pod, failed, { status: { phase: "Failed" } }, { subresource: "status" });
    await web.podsOnceThereAre(4);
    await web.delete();
    await web.podsOnceThereAre(0);
    await web.rest();
    expect(await web.condition("Terminating")).toMatchObject({
      status: "False",
      reason: "ReclaimingTargetsDeletion",
      message: expect.stringContaining("Pod"),
    });
    expect(await web.ids()).toEqual([0, 1, 2]);

    await web.release(held);
    await web.gone();
    await cluster.env.settle({ namespace: web.namespace });
    expect(await web.entries()).toBeUndefined();
    expect(web.runs().filter((run) => run.error)).toEqual([]);
  });

  test("orphan propagation leaves the Pods running", async ({ skip }) => {
    skip(!cluster.env.controlPlane.hasControllerManager, "needs the garbage collector");
    const web = await deploy();
    const before = await web.pods();
    await web.delete({ propagationPolicy: "Orphan" });
    await web.gone();
    const after = await Promise.all(before.map(web.pod));
    expect(after.map((pod) => [controllerOf(pod), has(pod, own("to-delete"))])).toEqual(
      Array(3).fill([undefined, false]),
    );
  });
});

describe.concurrent("the life cycle", () => {
  test("a Pod leaves its Services before it is disrupted, and returns once traffic has", async () => {
    const web = await deploy({ replicas: 1 });
    const [pod] = await web.pods();
    await web.hold(pod, PROTECTION);
    const expectedFinalizers = { "Service/shop/web": PROTECTION };
    await web.annotate(pod, { "pod.kusionstack.io/available-conditions": JSON.stringify({ expectedFinalizers }) });
    await web.change(newImage);

    await untilPod(web, pod, (latest) => conditionOf(latest, GATE) === "False");
    await web.rest();
    const draining = await web.pod(pod);
    expect([conditionOf(draining, "Ready"), imageOf(draining)]).toEqual(["False", OLD_IMAGE]);
    expect([step("preparing"), step("operate")].map((label) => has(draining, label))).toEqual([true, false]);

    await web.release(pod);
    const back = await untilPod(web, pod, (p) => has(p, step("completing")) && conditionOf(p, "Ready") === "True");
    expect([imageOf(back), has(back, ops("service-available"))]).toEqual([NEW_IMAGE, false]);
    await web.hold(pod, PROTECTION);
    const [done] = await web.converged();
    expect(Object.keys(done.metadata.labels).filter((name) => name.includes("lifecycle"))).toEqual([
      ops("service-available"),
    ]);
  });

  test("a Pod that is excluded while it drains returns to its Services", async () => {
    const web = await deploy({ replicas: 1 });
    const [pod] = await web.pods();
    await web.hold(pod, PROTECTION);
    await web.change(newImage);
    await untilPod(web, pod, (latest) => conditionOf(latest, "Ready") === "False");
    await web.label(pod, { [own("to-exclude")]: now() });
    await untilPod(web, pod, (latest) => conditionOf(latest, "Ready") === "True");
  });
});

describe.concurrent("transition rules", () => {
  test.for(["InPlaceIfPossible", "Recreate"])(
    "maxUnavailable: 1 paces a rollout under %s",
    async (podUpgradePolicy) => {
      const web = await deploy({ updateStrategy: { podUpgradePolicy } });
      await addRule(web, [atMost(1)]);
      await addRule(web, [atMost("50%")], { name: "another" });
      const history = await web.history();
      await web.change(newImage);
      expect((await web.converged()).map(imageOf)).toEqual(Array(3).fill(NEW_IMAGE));
      expect((await history.stop()).fewestAvailable).toBe(2);

      await web.delete();
      await eventually(() => web.get()).toBeUndefined();
    },
  );

  test("a rollout whose first Pod never becomes ready goes no further, and a corrected one repairs it", async () => {
    const web = await deploy({ replicas: 2 });
    await addRule(web, [atMost(1)]);
    web.kubelet({ ready: (pod) => imageOf(pod) !== "broken" });
    await web.change(container({ image: "broken" }));
    await eventually(() => web.status()).toMatchObject({ updatedReplicas: 1, operatingReplicas: 1 });
    await web.rest();
    expect((await images(web)).sort()).toEqual(["broken", OLD_IMAGE]);
    await web.change(newImage);
    expect((await web.converged()).map(imageOf)).toEqual([NEW_IMAGE, NEW_IMAGE]);
  });

  test("label checks hold a Pod before it leaves service, and before it returns", async () => {
    const web = await deploy({ replicas: 1 });
    const requires = (name, stage) => ({ name, stage, labelCheck: { requires: { matchLabels: { [name]: "yes" } } } });
    await addRule(web, [requires("approved"), requires("tested", "PostCheck")]);
    await web.change(newImage);
    const [pod] = await web.pods();
    await untilPod(web, pod, (latest) => has(latest, step("pre-check")));
    await web.rest();
    expect(await web.pod(pod)).toSatisfy((held) => imageOf(held) === OLD_IMAGE && has(held, ops("service-available")));

    await web.label(pod, { approved: "yes" });
    await untilPod(web, pod, (latest) => has(latest, step("post-check")));
    await web.rest();
    expect(await web.pod(pod)).toSatisfy((held) => imageOf(held) === NEW_IMAGE && conditionOf(held, GATE) === "False");
    await web.label(pod, { tested: "yes" });
    await web.converged();
  });

  test.for([
    ["deleted", [], (client, rule) => client.delete(PodTransitionRule, rule)],
    [
      "deleted with upstream's finalizer",
      ["finalizer.operating.kusionstack.io/protected"],
      (client, rule) => client.delete(PodTransitionRule, rule),
    ],
    [
      "pointed at other Pods",
      [],
      (client, rule) => client.patch(PodTransitionRule, rule, { spec: { selector: { matchLabels: { app: "db" } } } }),
    ],
  ])("a rule that cannot be evaluated blocks, and says so, until it is %s", async ([, finalizers, lift]) => {
    const { client } = cluster.env;
    const web = await deploy({ replicas: 1 });
    const rule = await addRule(web, [{ ...atMost(1), conditions: ["update"] }], { finalizers });
    await web.change(newImage);
    const rejectInfo = [{ ruleName: "limit", reason: expect.stringContaining("conditions are not supported") }];
    await eventually(async () =>
      expect((await client.get(PodTransitionRule, rule)).status.details).toMatchObject([{ passed: false, rejectInfo }]),
    );
    await web.rest();
    expect(await images(web)).toEqual([OLD_IMAGE]);

    await lift(client, rule);
    const [pod] = await web.converged();
    expect(Object.keys(pod.metadata.annotations ?? {})).toEqual([]);
    await eventually(async () =>
      expect((await client.get(PodTransitionRule, rule))?.metadata.deletionTimestamp).toBeUndefined(),
    );
  });
});

describe.concurrent("a second adapter", () => {
  async function createHerd(spec) {
    const { env } = cluster;
    const { client } = env;
    const namespace = await env.namespace();
    const key = { namespace, name: "flock" };
    const collar = await client.create(Collar, { metadata: key, spec: { herd: "flock", colour: "red" } });
    await env.settle({ namespace });
    await client.create(Herd, { metadata: key, spec });
    const sheep = async () => (await client.list(Sheep, { namespace })).sort((a, b) => idOf(a) - idOf(b));
    return {
      key,
      sheep,
      change: (change) => client.patch(Herd, key, { spec: change }),
      recolour: (colour) => client.patch(Collar, collar, { spec: { colour } }),
      /** Waits until the sheep all serve and, sorted by breed, have these specs. */
      become: (specs) =>
        eventually(async () => {
          const { metadata, status } = await client.get(Herd, key);
          const counts = { replicas: specs.length, availableReplicas: specs.length, operatingReplicas: 0 };
          expect(status?.flock).toMatchObject({ observedGeneration: metadata.generation, ...counts });
          const all = await sheep();
          expect(all.map(({ spec }) => spec).sort((a, b) => a.breed.localeCompare(b.breed))).toMatchObject(specs);
          return all;
        }),
    };
  }

  test("creates, scales, updates, patches, decorates and deletes with the same engine", async () => {
    const { env } = cluster;
    const { client } = env;
    const herd = await createHerd({ size: 2, breed: "merino", pasture: "north" });
    const { namespace } = herd.key;
    const [prized] = await herd.become(Array(2).fill({ breed: "merino", pasture: "north", collar: "red" }));
    const { contexts } = (await client.get(ResourceContext, herd.key)).spec;
    expect(contexts[0].data).toMatchObject({ Owner: "flock", TargetDecorationRevisions: "red" });

    await herd.change({ size: 4 });
    const [, , , youngest] = await herd.become(Array(4).fill({}));
    for (const sheep of [prized, youngest])
      await client.patch(Sheep, sheep, { metadata: { annotations: { worth: "9" } } });
    await env.settle({ namespace });
    await herd.change({ size: 2 });
    const scaled = await herd.become(Array(2).fill({}));
    expect(scaled.map(idOf)).toEqual([0, 3]);

    await herd.change({ breed: "suffolk" });
    const updated = await herd.become(Array(2).fill({ breed: "suffolk", collar: "red" }));
    expect(updated.map(idOf)).toEqual([0, 3]);
    expect(new Set([...scaled, ...updated].map(uidOf)).size).toBe(4);
    const diaries = (all) => all.map(({ spec }) => spec.diary);
    expect(new Set(diaries([...scaled, ...updated])).size).toBe(4);
    const stored = await client.list(ConfigMap, { namespace, labels: { herd: "flock" } });
    expect(stored.map(({ metadata }) => metadata.name)).toEqual(diaries(updated).sort());

    await herd.change({ pasture: "south" });
    const patched = await herd.become(Array(2).fill({ pasture: "south" }));
    expect(patched.map(({ metadata }) => [metadata.uid, metadata.labels])).toEqual(
      updated.map(({ metadata }) => [metadata.uid, metadata.labels]),
    );

    await herd.recolour("blue");
    const decorated = await herd.become(Array(2).fill({ breed: "suffolk", pasture: "south", collar: "blue" }));
    expect(diaries(decorated)).toEqual(diaries(updated));

    const [held] = decorated;
    await client.patch(Sheep, held, { metadata: { finalizers: ["example.com/hold"] } });
    await client.delete(Herd, herd.key);
    await eventually(async () => {
      expect((await herd.sheep()).map(({ metadata }) => metadata.ownerReferences.map(({ kind }) => kind))).toEqual([
        ["Herd"],
      ]);
    });
    await client.patch(Sheep, held, { metadata: { finalizers: null } });
    await eventually(async () => expect(await client.get(Herd, herd.key)).toBeUndefined());
    expect([await herd.sheep(), await client.get(ResourceContext, herd.key)]).toEqual([[], undefined]);
  });

  test("a decoration reaches targets behind the partition, after the delay, and they keep their revision", async () => {
    const herd = await createHerd({ size: 2, breed: "merino", keepBack: 1, shearDelay: 1 });
    await herd.become(Array(2).fill({ breed: "merino" }));
    await herd.change({ breed: "suffolk" });
    await herd.become([{ breed: "merino" }, { breed: "suffolk" }]);
    await herd.recolour("blue");
    await herd.become(["merino", "suffolk"].map((breed) => ({ breed, collar: "blue" })));
  });
});
