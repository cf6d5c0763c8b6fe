import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { bundleRelay, NODE_FLAGS } from "../../scripts/bundle-relay.ts";
import { grantsFor } from "../../src/cli/manifests/grants.ts";
import { manifestsFor } from "../../src/cli/manifests/manifests.ts";
import { NODE_IMAGE } from "../../src/cli/manifests/relay-bundle.ts";
import { BASE_RULES } from "../../src/protocol/rbac.ts";
import { VERSION } from "../../src/protocol/versions.ts";
import { relayCommand } from "../../src/relay/command/command.ts";
import { commandLine } from "../support/command-line.ts";
import { dockerfile, OPERATOR } from "./pod.ts";

const print = (flags) =>
  manifestsFor({ operator: OPERATOR, namespace: "outrigger", secret: "outrigger-relay", ...flags });

/** Each role's rules as `resource: verbs`, under its kind and namespace. */
async function roles(flags) {
  const objects = parseAllDocuments(await print({ rbacOnly: true, ...flags })).map((document) => document.toJS());
  const [first, ...rest] = objects.filter(({ rules }) => rules);
  expect(first.rules.splice(0, BASE_RULES.length)).toEqual(BASE_RULES);
  return Object.fromEntries(
    [first, ...rest].map(({ kind, metadata, rules }) => [
      metadata.namespace ?? kind,
      Object.fromEntries(rules.map(({ resources, verbs }) => [resources.join(), verbs.join(" ")])),
    ]),
  );
}

test("a chosen controller gets what it declares, and nothing of the others'", async () => {
  expect(await roles({ controller: ["greeting"] })).toEqual({
    ClusterRole: {
      configmaps: "create delete get list patch update watch",
      events: "create patch",
      widgets: "get list watch",
      "widgets/finalizers": "update",
      "widgets/status": "patch update",
    },
  });
});

test("with namespaces, the ClusterRole keeps only reads of kinds that have no namespace", async () => {
  const { ClusterRole, a, b } = await roles({ watchNamespace: ["a", "b"] });
  expect(ClusterRole).toEqual({ namespaces: "get" });
  expect(a).toMatchObject({ secrets: "get", parts: "*", widgets: "get list watch" });
  expect(a).not.toHaveProperty("namespaces");
  expect(b).toEqual(a);
});

test("read-only leaves no verb that writes, even inside a wildcard", async () => {
  expect((await roles({ controller: ["errand"], readOnly: true })).ClusterRole).toEqual({
    configmaps: "get list",
    namespaces: "get",
    notes: "get list watch",
    parts: "get list watch",
    secrets: "get",
  });
});

const COMPLETE = { url: "https://worker.test", cluster: "a", image: "relay:1", json: true };

test("the Pod's arguments give the relay every limit", async () => {
  const limits = {
    controller: ["errand", "ticket"],
    readOnly: true,
    audit: true,
    allowQueries: true,
    acceptPlacementsFrom: ["admin", "hub"],
    placementKind: ["secrets", "*"],
    placementNamespace: "b",
  };
  const others = {
    watchNamespace: ["a", "b"],
    allowOrigin: ["https://a.test", "https://b.test=b-ca"],
    relayHeader: ["X-A: on"],
  };
  const { items } = JSON.parse(await print({ ...COMPLETE, ...limits, ...others }));
  const { containers, volumes } = items.find(({ kind }) => kind === "Deployment").spec.template.spec;
  const relay = relayCommand();
  expect(relay.parseOptions(containers[0].args).unknown).toEqual([]);
  expect(relay.opts()).toMatchObject({
    ...limits,
    namespace: ["a", "b"],
    allowOrigin: ["https://a.test", "https://b.test=/etc/outrigger/origin-1/ca.crt"],
    header: ["x-a: on"],
  });
  expect(volumes[1]).toMatchObject({ name: "origin-1", configMap: { name: "b-ca" } });
});

test("placements get roles of their own, for the named kinds and for their records", async () => {
  const consent = { acceptPlacementsFrom: ["admin"], placementKind: ["deployments.apps"], watchNamespace: ["a", "b"] };
  const { items } = JSON.parse(await print({ ...COMPLETE, ...consent, readOnly: true }));
  const placing = items.filter(({ rules, metadata }) => rules && metadata.name.includes(":placement"));
  const reads = (group, resource) => [{ apiGroups: [group], resources: [resource], verbs: ["get", "list", "watch"] }];
  expect(placing.map(({ metadata, rules }) => [metadata.namespace, rules])).toEqual([
    ["a", reads("apps", "deployments")],
    ["b", reads("apps", "deployments")],
    ["a", reads("", "configmaps")],
  ]);
});

test("a placed workload brings the reads that say why it fails", async () => {
  const consent = { acceptPlacementsFrom: ["admin"], placementKind: ["jobs.batch"], watchNamespace: ["a"] };
  const { items } = JSON.parse(await print({ ...COMPLETE, ...consent }));
  const { kind, rules } = items.find(({ metadata }) => metadata.name.endsWith(":placements"));
  expect([kind, ...rules.flatMap(({ resources }) => resources)]).toEqual(["Role", "jobs", "pods", "events"]);
});

test("a relay for another cluster gets its kubeconfig, and no access where it runs", async () => {
  const { items } = JSON.parse(await print({ ...COMPLETE, kubeconfigSecret: "garden" }));
  expect(items.map(({ kind }) => kind)).toEqual(["ServiceAccount", "Deployment", "PodDisruptionBudget"]);
  const { containers, volumes, automountServiceAccountToken } = items[1].spec.template.spec;
  expect(automountServiceAccountToken).toBe(false);
  expect(volumes).toContainEqual({ name: "kubeconfig", secret: { secretName: "garden" } });
  const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === "kubeconfig");
  expect(containers[0].args).toContain(`--kubeconfig=${mountPath}/kubeconfig`);
});

test.for([
  ["host.test:5000/relay", `host.test:5000/relay:${VERSION}`],
  ["relay:1", "relay:1"],
  ["relay@sha256:ab", "relay@sha256:ab"],
])("with Helm, the image %s is %s", async ([image, expected]) => {
  const { objects } = JSON.parse(await print({ ...COMPLETE, helmValues: true, image })).generated;
  expect(objects.find(({ kind }) => kind === "Deployment").spec.template.spec.containers[0].image).toBe(expected);
});

test("an empty --kubeconfig-secret does not come to mean the cluster that the relay runs in", async () => {
  const args = [`--operator=${OPERATOR}`, "--url=https://worker.test", "--cluster=far", "--kubeconfig-secret="];
  expect(await commandLine().exits(1, "manifests", ...args)).toContain("It cannot be empty");
});

test("two definitions of one name get the permissions of both", () => {
  const grant = (verb) => ({ group: "", resource: "pods", verbs: [verb], clusterScoped: false });
  const declared = ["list", "get"].map((verb) => ({ name: "twin", grants: [grant(verb)] }));
  expect(grantsFor(declared, ["twin"])).toEqual([grant("list"), grant("get")]);
});

test.for([
  [
    { rbacOnly: true, controller: ["greting"] },
    'no controller is named "greting"; there are: errand, greeting, ticket',
  ],
  [{ rbacOnly: true, operator: undefined }, /--url, or a module with --operator/],
  [{ rbacOnly: true, operator: "test/fixtures/kinds.ts" }, /exports no operator/],
  [{ cluster: "a" }, /needs --url;/],
  [{ cluster: "a", image: "r:1", url: "http://127.0.0.1:8787" }, /only over https/],
  [{ cluster: "Not Valid" }, /--cluster "Not Valid"/],
  [{ allowOrigin: ["keystone:5000/v3"] }, /--allow-origin needs a scheme/],
  [{ helmValues: true }, /needs --url and --cluster;.*give its limits too/],
])("%j is refused", async ([flags, message]) => {
  await expect(print(flags)).rejects.toThrow(message);
});

test("the chart and the Dockerfile keep step with the code", async () => {
  expect(parse(await readFile("deploy/chart/Chart.yaml", "utf8"))).toMatchObject({
    version: VERSION,
    appVersion: VERSION,
  });
  const { entrypoint, result, copies } = await dockerfile();
  expect(await readFile("deploy/Dockerfile", "utf8")).toContain(`ARG BASE=${NODE_IMAGE}\n`);
  expect(entrypoint).toEqual(["node", ...NODE_FLAGS, result[1]]);
  const admitted = (await readFile(".dockerignore", "utf8")).match(/(?<=^!).+/gm);
  expect(admitted).toEqual(copies.flatMap((paths) => paths.slice(0, -1)));
});

test("the bundle holds the relay alone", async () => {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const [{ inputs, bytes }, ...others] = Object.values((await bundleRelay(join(directory, "relay.mjs"))).outputs);
  const strangers =
    /^src\/(runtime|worker|controllers|testing)\/|node_modules\/(hono|esbuild|wrangler|miniflare)\/|dist\/gen\/apis/;
  expect(Object.keys(inputs).filter((path) => strangers.test(path))).toEqual([]);
  expect(others).toEqual([]);
  expect(bytes).toBeLessThan(1_500_000);
});
