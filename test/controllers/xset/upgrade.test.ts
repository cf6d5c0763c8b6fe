import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PodDecoration } from "../../../src/controllers/xset/collaset/decorations.ts";
import { CollaSet, PodTransitionRule, ResourceContext } from "../../../src/controllers/xset/index.ts";
import { startEdge } from "../../../src/testing/edge.ts";
import { commandLine } from "../../support/command-line.ts";
import { eventually } from "../../support/eventually.ts";
import { useEnvironment } from "./environment.ts";
import { has, imageOf, NEW_IMAGE, nameOf, newImage, OLD_IMAGE, ops } from "./support.ts";

const cluster = useEnvironment({ kinds: [CollaSet, ResourceContext], webhooks: false });
const { deploy, prepare } = cluster;

test("a cluster that the first release set up works at each step of its upgrade", async () => {
  const { env } = cluster;
  // It has only the first release's CRDs.
  await expectARollout();

  const granted = JSON.parse(await env.kubectl("get", "clusterrole", "relay", "-o=json")).rules;
  await grant(asFirstReleased(granted));
  await eventually(mayListRules).toBe(false);
  await env.restartRelay();
  await Promise.all([expectARollout(), expectAJudgedPodToBeHeld()]);

  await env.installCrds([PodTransitionRule, PodDecoration]);
  await grant(granted);
  await eventually(mayListRules).toBe(true);
  await env.restartRelay();

  const stored = await prepare();
  await stored.create({ replicas: -1 });
  await registerWebhooks();
  await expectDefaultsAndRefusals();
  // The webhooks let a bad set that was stored before them be deleted.
  await stored.delete();
  await stored.gone();
});

const grant = (rules) =>
  cluster.env.kubectl("patch", "clusterrole", "relay", "--type=merge", "-p", JSON.stringify({ rules }));

function asFirstReleased(rules) {
  const isReleased = (resource) => !/^(podtransitionrules|poddecorations)/.test(resource);
  return rules
    .map((rule) => ({ ...rule, resources: rule.resources.filter(isReleased) }))
    .filter(({ resources }) => resources.length > 0);
}

/** The API server reads roles from a cache. */
async function mayListRules() {
  const resourceAttributes = { verb: "list", group: PodTransitionRule.group, resource: PodTransitionRule.plural };
  const spec = { user: "system:serviceaccount:kube-system:relay", resourceAttributes };
  const review = join(cluster.env.controlPlane.directory, "review.json");
  await writeFile(review, JSON.stringify({ apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec }));
  const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
  return JSON.parse(await cluster.env.kubectl("create", "--raw", path, "-f", review)).status.allowed;
}

async function expectARollout() {
  const web = await deploy({ replicas: 1 });
  await web.change(newImage);
  expect((await web.converged()).map(imageOf)).toEqual([NEW_IMAGE]);
}

/** A Pod that a rule has judged is not disrupted while the rules cannot be read. */
async function expectAJudgedPodToBeHeld() {
  const web = await deploy({ replicas: 1 });
  const [pod] = await web.pods();
  await web.annotate(pod, { "detail.podtransitionrule.kusionstack.io/web": '{"stage":"Unknown","passed":true}' });
  await web.change(newImage);
  await eventually(() => web.reasons()).toContain("RulesUnreadable");
  expect(await web.pod(pod)).toSatisfy((held) => imageOf(held) === OLD_IMAGE && has(held, ops("service-available")));
}

async function registerWebhooks() {
  const { env } = cluster;
  const edge = await startEdge(env.controlPlane, env.worker.url);
  onTestFinished(edge.stop);
  const [ca, manifest] = ["edge.pem", "webhooks.yaml"].map((name) => join(env.controlPlane.directory, name));
  await writeFile(ca, env.controlPlane.ca);
  await writeFile(
    manifest,
    await commandLine(env.worker).ok("webhooks", "test", "--webhook-url", edge.url, "--ca-file", ca),
  );
  await env.kubectl("apply", "--server-side", "-f", manifest);
}

async function expectDefaultsAndRefusals() {
  const { env } = cluster;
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
  const limit = (maxUnavailableValue) =>
    env.client.create(PodTransitionRule, {
      metadata: web.key,
      spec: {
        selector: { matchLabels: { app: "web" } },
        rules: [{ name: "limit", availablePolicy: { maxUnavailableValue } }],
      },
    });
  await expect(limit("half")).rejects.toThrow("neither a count nor a percentage");
  await limit(1);
}
