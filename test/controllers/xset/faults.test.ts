// The engine keeps no cache expectations. These tests show that the runtime's promise is enough.
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { PodTransitionRule, ResourceContext } from "../../../src/controllers/xset/index.ts";
import { controllerOf } from "../../../src/index.ts";
import { eventually } from "../../support/eventually.ts";
import { useEnvironment } from "./environment.ts";
import {
  CONTROLLER,
  claim,
  claimOf,
  container,
  has,
  idOf,
  imageOf,
  nameOf,
  newImage,
  now,
  OLD_IMAGE,
  ops,
  own,
  STAND_INS,
  step,
  uidOf,
} from "./support.ts";

// A list that waits in vain for a watch that is late or held soon asks the API server instead.
const cluster = useEnvironment({ relay: { timing: { listEcho: 50 } } });
const { deploy, prepare } = cluster;

/** Injects a fault at the nth matching write in the set's namespace, and gives a function that says if it was hit. */
function fault(web, kind, matches, nth = 1) {
  let seen = 0;
  cluster.env.faults.onWrite((write) => write.namespace === web.namespace && matches(write) && ++seen === nth, kind);
  return () => seen >= nth;
}
const creates = (resource) => (write) => write.verb === "create" && write.resource.startsWith(resource);

async function expectExactlyThree(web, history) {
  expect((await web.converged()).map(idOf)).toEqual([0, 1, 2]);
  await web.rest();
  expect(await history.stop()).toMatchObject({ created: 3, deleted: 0, most: 3, sharedIds: [] });
}

describe.concurrent("a pass that is cut off", () => {
  // The first pass writes the finalizer, the revision, the context, three Pods, the context again and the status.
  test.for([1, 2, 3, 4, 5, 6, 7, 8])("after write %i still gives three Pods with distinct IDs", async (nth) => {
    const web = await prepare();
    const history = await web.history();
    web.kubelet({ ignore: () => !wasHit() });
    const wasHit = fault(web, "cut-off", () => true, nth);
    await web.create();
    await expectExactlyThree(web, history);
    expect(wasHit()).toBe(true);
  });

  test("between creating a replacement and labelling its origin makes no second replacement", async () => {
    const web = await deploy();
    const history = await web.history();
    const wasHit = fault(web, "cut-off", creates("pods"));
    await web.label((await web.pods())[0], { [own("to-replace")]: now() });
    expect((await web.converged()).map(idOf)).toEqual([1, 2, 3]);
    expect(await history.stop()).toEqual({ created: 1, deleted: 1, most: 4, fewestAvailable: 3, sharedIds: [] });
    expect(wasHit()).toBe(true);
  });

  test("between excluding a claim and its Pod finishes the exclusion", async () => {
    const web = await deploy(claim());
    const [a] = await web.pods();
    const history = await web.history();
    const wasHit = fault(web, "cut-off", ({ name }) => name === claimOf(a));
    await web.change({ replicas: 2, scaleStrategy: { podToExclude: [nameOf(a)] } });
    await web.converged();
    expect(controllerOf(await web.pod(a))).toBeUndefined();
    expect(await history.stop()).toMatchObject({ created: 0, deleted: 0 });
    expect(wasHit()).toBe(true);
  });

  test.for(["persistentvolumeclaims", "pods"])("after deleting one of its %s finishes a scale-in", async (resource) => {
    const web = await deploy(claim());
    const wasHit = fault(web, "cut-off", (write) => write.verb === "delete" && write.resource === resource);
    await web.change({ replicas: 1 });
    const pods = await web.converged();
    expect((await web.claims()).map(nameOf)).toEqual(pods.map(claimOf));
    expect(await web.ids()).toEqual(pods.map(idOf));
    expect(wasHit()).toBe(true);
  });
});

describe.concurrent("a write that goes wrong", () => {
  test.for(["controllerrevisions", "resourcecontexts", "persistentvolumeclaims", "pods"])(
    "losing the reply to a create of %s makes nothing twice",
    async (resource) => {
      const web = await prepare();
      const history = await web.history();
      const wasHit = fault(web, "lose-reply", creates(resource));
      await web.create(claim());
      await expectExactlyThree(web, history);
      expect([(await web.claims()).length, (await web.revisions()).length, wasHit()]).toEqual([3, 1, true]);
    },
  );

  test("a create that fails does not stop the later waves, and is retried", async () => {
    const web = await prepare();
    const history = await web.history();
    fault(web, { status: 500 }, creates("pods"));
    await web.create();
    await expectExactlyThree(web, history);
    const [failed] = web.runs();
    expect(failed).toMatchObject({ outcome: "error", error: expect.stringContaining("500") });
    expect(failed.writes.filter((write) => creates("pods")(write) && write.code === 201)).toHaveLength(2);
  });

  test("IDs that another set takes first are left to it, and its entries survive this set's last", async () => {
    const web = await prepare();
    const pool = { namespace: web.namespace, name: "pool" };
    const foreign = (...ids) => ids.map((id) => ({ id, data: { Owner: "other" } }));
    const { client } = cluster.env;
    fault(
      web,
      () => client.create(ResourceContext, { metadata: pool, spec: { contexts: foreign(0, 2) } }),
      creates("resourcecontexts"),
    );
    await web.create({ scaleStrategy: { context: "pool" } });
    expect((await web.converged()).map(idOf)).toEqual([1, 3, 4]);

    const write = async (change) =>
      client.patch(ResourceContext, pool, { spec: { contexts: change(await web.entries("pool")) } });
    await write((entries) => entries.filter(({ data }) => data.Owner === "web"));
    await web.rest();
    fault(
      web,
      () => write((entries) => [...entries, ...foreign(9)]),
      (w) => w.verb === "delete" && w.resource.startsWith("resourcecontexts"),
    );
    await web.delete();
    await web.gone();
    expect(await web.entries("pool")).toEqual(foreign(9));
  });
});

describe("with watch events late", () => {
  afterEach(() => cluster.env.faults.clear());

  async function runAndEvict({ key }) {
    await cluster.env.reconcile(CONTROLLER, key);
    await cluster.env.evict(CONTROLLER, key);
  }

  /** Runs the set and evicts its Durable Object, over and over, until `done` resolves. */
  async function harass(web, done) {
    let over = false;
    Promise.allSettled([done]).then(() => {
      over = true;
    });
    while (!over) await runAndEvict(web);
    return done;
  }

  test("evictions and a lost reply give never a Pod too many, and never two with one ID", async () => {
    const web = await deploy({ replicas: 0, ...claim() });
    const history = await web.history();
    const release = cluster.env.faults.holdWatches("pods");
    const wasHit = fault(web, "lose-reply", creates("pods"), 2);

    await web.change({ replicas: 5 });
    await harass(web, web.podsOnceThereAre(5));
    // The cache has yet to show any of them.
    await runAndEvict(web);
    await runAndEvict(web);
    cluster.env.faults.delayWatches(200);
    release();
    const first = await harass(web, web.converged());
    expect(first.map(idOf)).toEqual([0, 1, 2, 3, 4]);

    await web.change({ replicas: 3, ...container({ env: [{ name: "MODE", value: "new" }] }) });
    const second = await harass(web, web.converged());
    expect(second.filter((pod) => first.map(uidOf).includes(uidOf(pod)))).toEqual([]);

    cluster.env.faults.delayWatches(0);
    await web.rest();
    expect(await history.stop()).toMatchObject({ created: 8, deleted: 5, most: 5, sharedIds: [] });
    expect((await web.claims()).map(nameOf)).toEqual(second.map(claimOf));
    expect(wasHit()).toBe(true);
  });

  test("a relay that restarts before it has seen the creates causes no more", async () => {
    const web = await deploy({ replicas: 0 });
    const history = await web.history();
    const release = cluster.env.faults.holdWatches("pods");
    await web.change({ replicas: 3 });
    await eventually(web.pods).not.toEqual([]);
    await cluster.env.relay.stop();
    release();
    await cluster.env.restartRelay();
    await expectExactlyThree(web, history);
  });
});

test("an orphaning delete marks no Pod, though the cache still shows them as the set's", async ({ skip }) => {
  skip(!cluster.env.controlPlane.hasControllerManager, "needs the garbage collector");
  const web = await deploy();
  await web.rest();
  const before = await web.pods();
  const earlier = web.runs().length;
  const release = cluster.env.faults.holdWatches("pods");
  onTestFinished(release);

  await web.delete({ propagationPolicy: "Orphan" });
  const triedToMark = ({ writes }) => writes.some(({ resource }) => resource === "pods");
  await eventually(() => web.runs().slice(earlier).some(triedToMark)).toBe(true);
  release();
  await web.gone();
  const after = await Promise.all(before.map(web.pod));
  expect(after.map((pod) => pod && has(pod, own("to-delete")))).toEqual([false, false, false]);
});

test("a new replacement is not given the claim of a discarded one, which the cache still shows", async () => {
  const web = await deploy({ replicas: 1, ...claim(), updateStrategy: { podUpgradePolicy: "Replace" } });
  const withImage = async (image) => (await web.pods()).find((pod) => imageOf(pod) === image);
  web.kubelet({ ready: (pod) => idOf(pod) === 0 });
  await web.change(container({ image: "first" }));
  await eventually(() => withImage("first")).toBeDefined();
  await web.rest();
  onTestFinished(cluster.env.faults.holdWatches("persistentvolumeclaims"));

  await web.change(container({ image: "second" }));
  await eventually(() => withImage("second")).toBeDefined();
  const inService = (await web.claims()).filter((one) => has(one, own("instance-id")));
  expect(inService.map(nameOf)).toContain(claimOf(await withImage("second")));
});

test("excluding a Pod by label and then scaling in removes no other, though the cache lacks the label", async () => {
  const web = await deploy(claim());
  await web.rest();
  const before = await web.pods();
  const [oldest, ...others] = before;
  const release = cluster.env.faults.holdWatches("pods");
  onTestFinished(release);

  await web.label(oldest, { [own("to-exclude")]: "true" });
  const { metadata } = await web.change({ replicas: 2 });
  await eventually(async () => (await web.status()).observedGeneration).toBe(metadata.generation);
  release();
  await eventually(async () => has(await web.pod(oldest), own("orphaned"))).toBe(true);
  await web.rest();
  expect((await web.converged()).map(uidOf)).toEqual(others.map(uidOf));
  expect((await web.claims()).map(nameOf)).toEqual(before.map(claimOf));
});

test("a later set takes the claims that an earlier one retained, though the cache shows them as the earlier one's", async () => {
  const spec = { ...claim(), scaleStrategy: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } };
  const web = await deploy(spec);
  await web.rest();
  const retained = (await web.pods()).map(claimOf);
  onTestFinished(cluster.env.faults.holdWatches("persistentvolumeclaims"));
  await web.delete();
  await web.gone();

  const later = web.sibling("later");
  const { metadata } = await later.create(spec);
  expect((await later.converged()).map(claimOf)).toEqual(retained);
  expect((await later.claims()).map((one) => controllerOf(one)?.uid)).toEqual(retained.map(() => metadata.uid));
});

const stillServes = (pod) => imageOf(pod) === OLD_IMAGE && has(pod, ops("service-available"));

test("a rule that the cache lacks holds a Pod, and its deletion wakes the Pod though it gave no verdict", async () => {
  const { client, faults } = cluster.env;
  const web = await deploy({ replicas: 1 });
  const [pod] = await web.pods();
  const release = faults.holdWatches("podtransitionrules");
  onTestFinished(release);
  const rules = [{ name: "approved", labelCheck: { requires: { matchLabels: { approved: "yes" } } } }];
  const spec = { selector: { matchLabels: { app: "web" } }, rules };
  const rule = await client.create(PodTransitionRule, { metadata: web.key, spec });

  await web.change(newImage);
  await eventually(() => web.pod(pod)).toSatisfy((latest) => has(latest, step("pre-check")));
  await cluster.env.reconcile(STAND_INS, pod.metadata);
  expect(await web.pod(pod)).toSatisfy(stillServes);
  await client.delete(PodTransitionRule, rule);
  release();
  await web.converged();
});

test("no Pod is disrupted while the relay may not read the rules", async () => {
  const { env } = cluster;
  const web = await deploy({ replicas: 1 });
  const [pod] = await web.pods();
  const granted = JSON.parse(await env.kubectl("get", "clusterrole", "relay", "-o=json")).rules;
  const grant = (rules) =>
    env.kubectl("patch", "clusterrole", "relay", "--type=merge", "-p", JSON.stringify({ rules }));
  onTestFinished(() => grant(granted));
  await grant(granted.filter(({ resources }) => !resources.includes("podtransitionrules")));
  // The API server reads roles from a cache.
  const asRelay = ["get", "podtransitionrules", "--as=system:serviceaccount:kube-system:relay"];
  await eventually(() => expect(env.kubectl(...asRelay)).rejects.toThrow("forbidden"));

  await web.change(newImage);
  const lastError = () => env.runs({ controller: STAND_INS, namespace: web.namespace }).at(-1).error;
  await eventually(lastError).toContain("podtransitionrules.apps.kusionstack.io is forbidden");
  expect(await web.pod(pod)).toSatisfy(stillServes);
  await grant(granted);
  await web.converged();
});
