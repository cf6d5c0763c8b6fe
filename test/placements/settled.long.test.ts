// Members that were found applied and healthy are not sent to the Worker again, and nothing is lost by that.
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Deployment, Secret } from "../../src/kinds.ts";
import { resource } from "../../src/kube/kind.ts";
import { PLACEMENT_CONTROLLER } from "../../src/placements/protocol/names.ts";
import { startFleet } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { startLink } from "../support/link.ts";
import { at, colourIn, map, PROD, placing, rollOut, WORKER } from "./support.ts";

const HPA = resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true);

let link;
const fleet = await startFleet({
  worker: WORKER,
  controlPlane: { controllerManager: false },
  clusters: {
    one: {
      labels: PROD,
      async beforeRelay({ worker }) {
        link = await startLink(worker.url);
        return { workerUrl: link.url };
      },
    },
  },
});
afterAll(() => fleet.stop().finally(link.close));
const { one } = fleet.clusters;
const { client } = one;
const { place, placed } = placing(fleet);

const large = (name, colour = "blue") => ({ ...map(name), data: { colour, text: name.repeat(300_000 / name.length) } });
function deployment(name) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "app:1" }] } };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: at(name), spec };
}
const runs = () => one.runs({ controller: PLACEMENT_CONTROLLER });
const healthyIn = async (name) => (await fleet.placement(name)).healthy;
const setStatus = (name, status) => client.patch(Deployment, at(name), { status }, { subresource: "status" });

/** The bytes that the relay sends, and the writes that runs make, from an action until all is quiet. */
async function costOf(act) {
  await one.settle();
  const [bytes, earlier] = [link.bytesSent, runs().length];
  await act();
  await one.settle();
  const writes = runs()
    .slice(earlier)
    .flatMap(({ writes = [] }) => writes.map(({ verb, name }) => `${verb} ${name}`));
  return { bytes: link.bytesSent - bytes, writes };
}

test("a change of status uploads no other member, and writes nothing, also after an eviction", async () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: at("shop"), stringData: { password: "hunter2" } };
  const maps = Array.from({ length: 16 }, (_, i) => large(`shop${i}`));
  await place("shop", { objects: [...maps, secret, deployment("shop")] });
  await rollOut(one, "shop");
  await fleet.reaches("shop", "complete");
  for (const ready of [0, 1, 0, 1]) {
    await one.settle();
    if (ready) await one.evict(PLACEMENT_CONTROLLER, { name: runs().at(-1).name });
    const { bytes, writes } = await costOf(async () => {
      await setStatus("shop", { readyReplicas: ready, availableReplicas: ready });
      await eventually(() => healthyIn("shop")).toBe(ready);
    });
    expect(writes).toEqual([]);
    expect(bytes).toBeLessThan(20_000);
  }

  const { data } = await client.get(Secret, at("shop"));
  await client.patch(Secret, at("shop"), { data: { password: btoa("changed") } });
  await eventually(async () => (await client.get(Secret, at("shop"))).data).toEqual(data);
});

test("a settled member is repaired, made again, changed and pruned, without its neighbours", async () => {
  const maps = ["a", "b", "c", "d", "e", "f"].map((name) => large(`member-${name}`));
  await placed("members", { objects: maps });
  const repair = await costOf(async () => {
    await client.patch(ConfigMap, at("member-a"), { data: { colour: "red" } });
    await eventually(() => colourIn(one, "member-a")).toBe("blue");
  });
  const again = await costOf(async () => {
    await client.delete(ConfigMap, at("member-b"));
    await eventually(() => colourIn(one, "member-b")).toBe("blue");
  });
  const change = await costOf(() => placed("members", { objects: maps.with(2, large("member-c", "green")) }));
  expect(await colourIn(one, "member-c")).toBe("green");
  await placed("members", { objects: maps.slice(1) });
  expect([await colourIn(one, "member-a"), await colourIn(one, "member-c")]).toEqual([undefined, "blue"]);
  // The one object is read, and comes back as the reply to its apply.
  for (const { bytes } of [repair, again, change]) expect(bytes).toBeLessThan(700_000);
});

test("a new health rule or policy reaches the members whose manifests are the same", async () => {
  await placed("judged");
  await one.settle();
  await placed("judged", { prune: "all" });
  const { metadata } = await client.get(ConfigMap, at("judged"));
  expect(metadata.annotations["outrigger.dev/prune-policy"]).toBe("all");
  await one.settle();
  const health = [{ apiVersion: "v1", kind: "ConfigMap", current: "true", failed: "data.colour == 'blue'" }];
  await place("judged", { prune: "all", health });
  await eventually(async () => (await fleet.placement("judged")).clusters[0].state).toBe("failed");
});

test("replicas that were left to an autoscaler are taken back once that has gone", async () => {
  const spec = { maxReplicas: 5, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "scaled" } };
  const hpa = await client.create(HPA, { metadata: at("scaled"), spec });
  onTestFinished(() => client.delete(HPA, hpa));
  const health = [{ apiVersion: "apps/v1", kind: "Deployment", current: "true" }];
  await placed("scaled", { objects: [deployment("scaled")], health });
  await client.patch(Deployment, at("scaled"), { spec: { replicas: 3 } });
  await one.settle();
  const replicas = async () => (await client.get(Deployment, at("scaled"))).spec.replicas;
  expect(await replicas()).toBe(3);
  await client.delete(HPA, hpa);
  await one.reconcile(PLACEMENT_CONTROLLER, { name: runs().at(-1).name });
  expect(await replicas()).toBe(1);
});
