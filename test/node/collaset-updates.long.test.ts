// Updates in place that a real kubelet reports in an awkward way. Each must end with the Pod back in service.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Pod } from "../../src/kinds.ts";
import { imageOf, now, ops, own, step, uidOf } from "../controllers/xset/support.ts";
import { eventually } from "../support/eventually.ts";
import { expectServing, LONG, mounted, prepare, running, server, useCollaSets } from "./collaset.ts";
import { A, A_BY_DIGEST, ALSO_A, B, CRASHING, SHORT } from "./collaset-images.ts";
import { client } from "./node.ts";

const world = useCollaSets();

const stateOf = (pod, i = 0) => pod.status.containerStatuses[i];
const restartsOf = (pod) => pod.status.containerStatuses.map(({ restartCount }) => restartCount);
const slowToStop = { lifecycle: { preStop: { sleep: { seconds: 8 } } } };
const GENTLE = { whileReady: [], availableTooSoon: [] };

/** A set of one Pod, whose server has these fields at every image. */
async function start(image, fields = {}, spec = () => ({})) {
  const web = await prepare();
  await web.create({ ...running(server(image, fields)), ...(await spec(web)) });
  const only = async () => (await web.pods())[0];
  return {
    ...web,
    only,
    to: (next) => web.change(running(server(next, fields))),
    edited: (next) => eventually(async () => imageOf(await only())).toBe(next),
    /** The kubelet says this just before it stops a container. Edits that it has not noticed yet, it takes as one. */
    noticedFirstEdit: () => eventually(async () => (await only()).status.observedGeneration).toBe(2),
    waits: (reason) => eventually(async () => stateOf(await only()).state.waiting.reason).toMatch(reason),
  };
}

async function deploy(...args) {
  const web = await start(...args);
  return { web, pods: await web.converged(), watch: await web.watch() };
}

describe.concurrent("an update ends", LONG, () => {
  test("to other names of the same image, and to a short name", async () => {
    const { web, pods, watch } = await deploy(A);
    const steps = [
      [ALSO_A, "a"],
      [A_BY_DIGEST, "a"],
      [SHORT, "short"],
      [`docker.io/library/${SHORT}`, "short"],
    ];
    for (const [i, [image, version]] of steps.entries()) {
      await web.to(image);
      expect((await expectServing(web, pods, version)).map(restartsOf)).toEqual([[i + 1]]);
    }
    expect(await watch.stop()).toMatchObject({ ...GENTLE, disrupted: 4 });
  });

  test("back and forward from an image that cannot be had", async () => {
    const { web, pods, watch } = await deploy(A);
    for (const [fix, version] of [
      [A, "a"],
      [B, "b"],
    ]) {
      await web.to(world.images.missing);
      await web.waits(/ErrImagePull|ImagePullBackOff/);
      expect(await web.status()).toMatchObject({ availableReplicas: 0, operatingReplicas: 1 });
      await web.to(fix);
      await expectServing(web, pods, version);
    }
    expect(await watch.stop()).toMatchObject(GENTLE);
  });

  test.for([
    ["back", A, "a"],
    ["forward", B, "b"],
  ])("%s from an image in CrashLoopBackOff", async ([, fix, version]) => {
    const { web, pods } = await deploy(A);
    await web.to(CRASHING);
    await web.waits("CrashLoopBackOff");
    await web.to(fix);
    await expectServing(web, pods, version);
  });

  test("of a Pod that is Pending, for want of its image or of its volume", async () => {
    const [unpulled, unbound] = await Promise.all([
      start(world.images.missing),
      start(A, mounted, (web) => web.volumes(0)),
    ]);
    await unpulled.waits(/ErrImagePull|ImagePullBackOff/);
    await unbound.podsOnceThereAre(1);
    const sets = await Promise.all([unpulled, unbound].map(async (web) => [web, await web.pods()]));
    for (const [web] of sets) await web.to(B);
    await unbound.edited(B);
    await unbound.volumes(1);
    for (const [web, pods] of sets) await expectServing(web, pods, "b");
  });

  test.for([
    ["taken back", A, "a"],
    ["changed again", SHORT, "short"],
  ])("that is %s while the container is stopping", async ([, image, version]) => {
    const { web, pods, watch } = await deploy(A, slowToStop);
    await web.to(B);
    await web.noticedFirstEdit();
    await web.to(image);
    await web.edited(image);
    const [pod] = await expectServing(web, pods, version);
    expect(stateOf(pod).containerID).not.toBe(stateOf(pods[0]).containerID);
    expect(await watch.stop()).toMatchObject(GENTLE);
  });

  test("that is taken back before the kubelet has acted, so that nothing restarts", async () => {
    // The kubelet does one thing at a time for a Pod, and is kept busy stopping the other container.
    const pair = (main, other) => running(server(main), server(other, { name: "other", ...slowToStop }, 8081));
    const { web, pods } = await deploy(A, {}, () => pair(A, A));
    await web.change(pair(A, B));
    await web.noticedFirstEdit();
    for (const image of [B, A]) {
      await web.change(pair(image, B));
      await web.edited(image);
    }
    expect((await expectServing(web, pods, "a")).map(restartsOf)).toEqual([[0, 1]]);
  });

  test("of only metadata with no restart, and of metadata on top of an image only after the restart", async () => {
    const { web, pods, watch } = await deploy(A, slowToStop);
    const annotate = (note) => web.change({ template: { metadata: { annotations: { note } } } });
    await annotate("first");
    expect((await expectServing(web, pods, "a")).map(restartsOf)).toEqual([[0]]);
    await web.to(B);
    await web.edited(B);
    await annotate("second");
    await expectServing(web, pods, "b");
    expect(await watch.stop()).toMatchObject(GENTLE);
  });

  test("in place beside an init container and a sidecar, and by a new Pod if the image of either changes", async () => {
    const inits = (init, sidecar) => {
      const initContainers = [
        { name: "init", image: init, command: ["/bin/busybox", "true"] },
        server(sidecar, { name: "sidecar", restartPolicy: "Always" }, 8081),
      ];
      return { template: { spec: { initContainers, containers: [server(B)] } } };
    };
    const web = await start(A, {}, () => inits(A, A));
    const pods = await web.converged();
    await web.to(A);
    const [edited] = await expectServing(web, pods, "a");
    expect(edited.status.initContainerStatuses.map(({ restartCount }) => restartCount)).toEqual([0, 0]);

    await web.change(inits(world.images.missing, A));
    await web.waits("PodInitializing");
    await web.change(inits(A, B));
    const [recreated] = await web.converged();
    expect(uidOf(recreated)).not.toBe(uidOf(edited));
    expect(recreated.status.initContainerStatuses.map(({ image }) => image)).toEqual([A, B]);
  });

  test("when the container crashes as it begins, and when the Pod is deleted half-way", async () => {
    const { web, pods } = await deploy(A, { ...mounted, ...slowToStop }, (web) => web.volumes(1));
    await Promise.all([writeFile(join(web.pathOf(0), "crash"), ""), web.to(ALSO_A)]);
    await expectServing(web, pods, "a");

    await web.to(B);
    await web.edited(B);
    await client.delete(Pod, pods[0]);
    const [successor] = await web.converged();
    expect(uidOf(successor)).not.toBe(uidOf(pods[0]));
    expect(await web.read(successor, "data/starts")).toMatch(/^a\na\n(a\n)?b/);
  });

  test("although the set is paused half-way", async () => {
    const { web, pods } = await deploy(A, slowToStop);
    await web.to(B);
    await web.edited(B);
    await web.change({ paused: true });
    await expectServing(web, pods, "b");
  });

  test.for([
    ["on its way to another image", B, "b"],
    ["stuck on another name of its image", ALSO_A, "a"],
    ["stuck after a change that was taken back at once", A, "a"],
  ])("that kuperator or the first release left %s", async ([, image, version]) => {
    const { web, pods } = await deploy(A, {}, () => ({
      template: { spec: { terminationGracePeriodSeconds: 2, containers: [server(A)] } },
    }));
    // While the set is paused it edits no Pod, but does make the revision.
    await web.change({ paused: true, ...running(server(image)) });
    const { updatedRevision } = await eventually(() => web.status()).toMatchObject({ observedGeneration: 2 });
    await client.edit(pods[0], (pod) => {
      const containerStates = { main: { latestImage: image, lastImageID: stateOf(pod).imageID } };
      pod.metadata.annotations[own("last-pod-status")] = JSON.stringify({ containerStates });
      for (const name of ["operating", "pre-checked", "operate"]) pod.metadata.labels[step(name)] = now();
      pod.metadata.labels[step("operation-type")] = "update";
      pod.metadata.labels["controller-revision-hash"] = updatedRevision;
      delete pod.metadata.labels[ops("service-available")];
      pod.spec.containers[0].image = image;
    });
    await web.change({ paused: false });
    const [pod] = await expectServing(web, pods, version);
    expect(pod.metadata.annotations).not.toHaveProperty([own("last-pod-status")]);
  });
});
