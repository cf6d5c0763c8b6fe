// One cluster, which begins with the first release's CRDs and permissions, and is then upgraded.
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PodDecoration } from "../../../src/controllers/xset/collaset/decorations.ts";
import { CollaSet, PodTransitionRule, ResourceContext } from "../../../src/controllers/xset/index.ts";
import { Pod } from "../../../src/kinds.ts";
import { startEdge } from "../../../src/testing/edge.ts";
import { eventually } from "../../support/eventually.ts";
import {
  conditionOf,
  container,
  GATE,
  has,
  imageOf,
  NEW_IMAGE,
  nameOf,
  now,
  OLD_IMAGE,
  ops,
  own,
  step,
  uidOf,
  useCluster,
} from "./support.ts";

const cluster = useCluster({ kinds: [CollaSet, ResourceContext], crds: [], webhooks: false });
const { deploy, prepare } = cluster;

const PROTECTION = "prot.podopslifecycle.kusionstack.io/balancer";
const newImage = container({ image: NEW_IMAGE });
const atMost = (maxUnavailableValue) => ({ name: "limit", availablePolicy: { maxUnavailableValue } });
const annotate = (pod, annotations) => cluster.env.client.patch(Pod, pod, { metadata: { annotations } });
const images = async (web) => (await web.pods()).map(imageOf);
const addRule = (web, rules, metadata = {}) =>
  cluster.env.client.create(PodTransitionRule, {
    metadata: { ...web.key, ...metadata },
    spec: { selector: { matchLabels: { app: "web" } }, rules },
  });
const untilPod = (web, pod, holds) =>
  eventually(async () => {
    const latest = await web.pod(pod);
    expect(latest).toSatisfy(holds);
    return latest;
  });

async function expectARollout() {
  const web = await deploy({ replicas: 1 });
  await web.change(newImage);
  expect((await web.converged()).map(imageOf)).toEqual([NEW_IMAGE]);
}

test("a cluster with only the first release's CRDs rolls a set out", expectARollout);

describe("with the first release's permissions", () => {
  let granted;
  const grant = async (rules) => {
    await cluster.env.kubectl("patch", "clusterrole", "relay", "--type=merge", "-p", JSON.stringify({ rules }));
    await cluster.env.restartRelay();
  };
  beforeAll(async () => {
    granted = JSON.parse(await cluster.env.kubectl("get", "clusterrole", "relay", "-o=json")).rules;
    const isReleased = (resource) => !/^(podtransitionrules|poddecorations)/.test(resource);
    const rules = granted.map((rule) => ({ ...rule, resources: rule.resources.filter(isReleased) }));
    await grant(rules.filter(({ resources }) => resources.length > 0));
  });
  afterAll(async () => {
    await cluster.env.installCrds([PodTransitionRule, PodDecoration]);
    await grant(granted);
  });

  test.concurrent("a set is rolled out", expectARollout);

  test.concurrent("a Pod that a rule has judged is not disrupted while the rules cannot be read", async () => {
    const web = await deploy({ replicas: 1 });
    const [pod] = await web.pods();
    await annotate(pod, { "detail.podtransitionrule.kusionstack.io/web": '{"stage":"Unknown","passed":true}' });
    await web.change(newImage);
    await eventually(async () => expect(await web.reasons()).toContain("RulesUnreadable"));
    expect(await web.pod(pod)).toSatisfy((held) => imageOf(held) === OLD_IMAGE && has(held, ops("service-available")));
  });
});

describe.concurrent("the life cycle", () => {
  test("a Pod leaves its Services before it is disrupted, and returns once traffic has", async () => {
    const web = await deploy({ replicas: 1 });
    const [pod] = await web.pods();
    await web.hold(pod, PROTECTION);
    const expectedFinalizers = { "Service/shop/web": PROTECTION };
    await annotate(pod, { "pod.kusionstack.io/available-conditions": JSON.stringify({ expectedFinalizers }) });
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
      await eventually(async () => expect(await web.get()).toBeUndefined());
    },
  );

  test("a rollout whose first Pod never becomes ready goes no further, and a corrected one repairs it", async () => {
    const web = await deploy({ replicas: 2 });
    await addRule(web, [atMost(1)]);
    web.kubelet({ ready: (pod) => imageOf(pod) !== "broken" });
    await web.change(container({ image: "broken" }));
    await eventually(async () =>
      expect(await web.status()).toMatchObject({ updatedReplicas: 1, operatingReplicas: 1 }),
    );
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
    const webhook = { clientConfig: { url: "https://approvals.invalid" } };
    const rule = await addRule(web, [{ name: "ask", webhook }], { finalizers });
    await web.change(newImage);
    const rejectInfo = [{ ruleName: "ask", reason: expect.stringContaining("webhook rules are not supported") }];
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

describe.concurrent("decorations", () => {
  const refusal = (web, words) =>
    eventually(async () =>
      expect(await web.condition("Managed")).toMatchObject({
        status: "False",
        message: expect.stringContaining(words),
      }),
    );

  test("a set that a PodDecoration selects is left alone until that is deleted", async () => {
    const { client } = cluster.env;
    const web = await deploy({ replicas: 1 });
    const before = (await web.pods()).map(uidOf);
    const decorate = (name, app) =>
      client.create(PodDecoration, { metadata: { ...web.key, name }, spec: { selector: { matchLabels: { app } } } });
    await decorate("other", "db");
    const sidecar = await decorate("sidecar", "web");
    await web.change({ replicas: 2, ...container({ args: ["new"] }) });
    await refusal(web, "PodDecoration sidecar");
    await web.rest();
    expect((await web.pods()).map(uidOf)).toEqual(before);

    await client.delete(PodDecoration, sidecar);
    await web.rest();
    await web.converged();
    expect(await web.condition("Managed")).toMatchObject({ status: "True" });
  });

  test("so is one with a Pod that kuperator decorated, which returns to service, and it can be deleted", async () => {
    const web = await deploy({ replicas: 1, updateStrategy: { operationDelaySeconds: 600 } });
    const [pod] = await web.pods();
    await web.change(newImage);
    await untilPod(web, pod, (latest) => has(latest, step("operate")));
    await annotate(pod, { "poddecoration.kusionstack.io/revisions": '[{"name":"sidecar","revision":"sidecar-1"}]' });
    await refusal(web, nameOf(pod));
    await untilPod(web, pod, (latest) => has(latest, ops("service-available")));
    await web.delete();
    await eventually(async () => expect(await web.get()).toBeUndefined());
  });
});

test("the webhooks fill in defaults and refuse bad specs, but let a stored bad set be deleted", async ({
  onTestFinished,
}) => {
  const { env } = cluster;
  const stored = await prepare();
  await stored.create({ replicas: -1 });
  const edge = await startEdge(env.controlPlane, env.worker.url);
  onTestFinished(edge.stop);
  const [ca, manifest] = ["edge.pem", "webhooks.yaml"].map((name) => join(env.controlPlane.directory, name));
  await writeFile(ca, env.controlPlane.ca);
  const command = ["src/cli/main.ts", "webhooks", "test", "--webhook-url", edge.url, "--ca-file", ca];
  const variables = { ...process.env, OUTRIGGER_URL: env.worker.url, OUTRIGGER_ADMIN_TOKEN: env.worker.adminToken };
  await writeFile(manifest, (await promisify(execFile)(process.execPath, command, { env: variables })).stdout);
  await env.kubectl("apply", "--server-side", "-f", manifest);

  const web = await prepare();
  let n = 0;
  const create = (spec) => web.sibling(`web-${n++}`).create({ replicas: 0, ...spec });
  await eventually(() => expect(create({ replicas: -1 })).rejects.toThrow("replicas must not be negative"));
  const set = await eventually(async () => {
    const made = await create({ updateStrategy: undefined });
    const updateStrategy = { podUpgradePolicy: "InPlaceIfPossible", rollingUpdate: { byPartition: {} } };
    expect(made.spec.updateStrategy).toEqual(updateStrategy);
    return made;
  });
  await expect(web.sibling(nameOf(set)).change({ scaleStrategy: { context: "pool" } })).rejects.toThrow("context");
  await expect(env.client.create(CollaSet, { metadata: web.key })).rejects.toThrow("a selector is required");
  await expect(addRule(web, [atMost("half")])).rejects.toThrow("neither a count nor a percentage");
  await addRule(web, [atMost(1)]);

  await stored.delete();
  await eventually(async () => expect(await stored.get()).toBeUndefined());
});
