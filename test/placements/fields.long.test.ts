// Objects of real charts: what others fill in, what only kubectl and Helm accept, and releases that Helm installed.
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { promisify } from "node:util";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  HorizontalPodAutoscaler,
  Namespace,
  NetworkPolicy,
  Role,
  Secret,
  Service,
  ValidatingWebhookConfiguration,
} from "../../src/kinds.ts";
import { resource } from "../../src/kube/kind.ts";
import { startFleet } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { at, PROD, WORKER } from "./support.ts";

const fleet = await startFleet({
  worker: WORKER,
  controlPlane: { controllerManager: false },
  clusters: { one: { labels: PROD } },
});
afterAll(fleet.stop);
const { one } = fleet.clusters;
const { client } = one;

const [CA, OTHER_CA] = rootCertificates.map((pem) => btoa(pem));
const object = ({ apiVersion, kind }, name, rest = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...rest,
});
function deployment(name, spec = {}, container = {}, pod = {}) {
  const labels = { app: name };
  const containers = [{ name: "main", image: "app:1", ...container }];
  const template = { metadata: { labels }, spec: { containers, ...pod } };
  return object(Deployment, name, { spec: { selector: { matchLabels: labels }, template, ...spec } });
}
const hpa = (name, more = {}) =>
  object(HorizontalPodAutoscaler, name, {
    spec: { maxReplicas: 20, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, ...more },
  });
/** It has no rules, so it is never called. */
const webhook = (name, more = {}, caBundle, annotations) => {
  const clientConfig = { service: at("absent"), caBundle };
  const hook = { name: "a.test.example", admissionReviewVersions: ["v1"], sideEffects: "None", clientConfig, ...more };
  return object(ValidatingWebhookConfiguration, name, { webhooks: [hook] }, { annotations });
};
const ANYTHING = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
function custom(kind, spec = ANYTHING, more = {}, group = "fields.example", version = "v1") {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  const definition = { spec: { group, scope: "Namespaced", names: { kind, plural }, versions, ...more } };
  return [
    object(CustomResourceDefinition, `${plural}.${group}`, definition),
    resource(group, version, kind, plural, true),
  ];
}

const set = (name, objects, options) => client.applySet(name, objects, { namespace: "default", ...options });
const get = (kind, name) => client.get(kind, at(name));
const podOf = async (name) => (await get(Deployment, name)).spec.template.spec;
const replicasOf = async (name) => (await get(Deployment, name)).spec.replicas;
const scale = (name, replicas) => one.kubectl("scale", "deployment", name, `--replicas=${replicas}`);
const write = (fieldManager, kind, name, changes) =>
  client.patch(
    kind,
    at(name),
    Object.entries(changes).map(([path, value]) => ({ op: "add", path, value })),
    { fieldManager },
  );
const ignoring = (kind, ...paths) => ({ ignore: [{ target: { kind }, paths }] });

/** Places objects, and gives the writes of a reconcile that follows those which that caused. */
async function place(name, objects, more) {
  const { revision } = await fleet.place(name, { clusters: PROD, namespace: "default", objects, ...more });
  await eventually(async () => (await fleet.placement(name)).clusters[0]).toMatchObject({ revision });
  await one.settle();
  return writesOf(name);
}
const writesOf = async (name) => (await one.reconcile("Placement", { name })).writes;
/** Every write of a placement while somebody else makes a change, and afterwards. */
async function writesAfter(name, change) {
  const before = (await one.runs({ controller: "Placement", name })).length;
  await change();
  await one.settle();
  await writesOf(name);
  return (await one.runs({ controller: "Placement", name })).slice(before).flatMap(({ writes }) => writes);
}

describe("replicas", () => {
  test("are left to an autoscaler of the set, and come back when it is dropped", async () => {
    expect(await place("own", [deployment("own", { replicas: 2 }), hpa("own")])).toEqual([]);
    expect(await writesAfter("own", () => scale("own", 7))).toEqual([]);
    await set("back", [deployment("back", { replicas: 2 }), hpa("back")]);
    await scale("back", 7);
    await set("back", [deployment("back", { replicas: 3 }, { image: "app:2" }), hpa("back")]);
    expect(await replicasOf("back")).toBe(7);
    await set("back", [deployment("back", { replicas: 3 })]);
    expect(await replicasOf("back")).toBe(3);
  });

  test.for([
    ["hpa", async (name) => client.apply(HorizontalPodAutoscaler, { ...hpa(name), metadata: at(name) })],
    [
      "keda",
      async (name) => {
        const [crd, ScaledObject] = custom("ScaledObject", ANYTHING, {}, "keda.sh", "v1alpha1");
        await one.installCrds([crd]);
        await client.apply(ScaledObject, { metadata: at(name), spec: { scaleTargetRef: { name } } });
      },
    ],
  ])("are left to somebody else's %s, also when a revision drops them", async ([name, autoscale]) => {
    await set(name, [deployment(name, { replicas: 8 })]);
    await autoscale(name);
    await set(name, [deployment(name)]);
    expect(await replicasOf(name)).toBe(8);
    await scale(name, 5);
    await set(name, [deployment(name, { replicas: 8 })]);
    expect(await replicasOf(name)).toBe(5);
  });

  test("are told apart by who scaled them, if the relay may not list autoscalers", async () => {
    const resources = "--resource=configmaps,deployments.apps,namespaces";
    await one.kubectl("create", "serviceaccount", "blind");
    await one.kubectl("create", "clusterrole", "blind", "--verb=get,list,watch,create,patch,delete", resources);
    await one.kubectl("create", "clusterrolebinding", "blind", "--clusterrole=blind", "--serviceaccount=default:blind");
    const token = (await one.kubectl("create", "token", "blind")).trim();
    onTestFinished(() => one.restartRelay({ kubeconfig: one.controlPlane.kubeconfig }));
    await one.restartRelay({ kubeconfig: await one.controlPlane.kubeconfigFor(token) });
    await place("blind", [deployment("blind", { replicas: 2 })]);
    await writesAfter("blind", () => scale("blind", 5));
    expect(await replicasOf("blind")).toBe(2);
    const asHpa = ["--subresource=scale", "--field-manager=kube-controller-manager", "--type=merge"];
    const autoscale = () => one.kubectl("patch", "deployment", "blind", ...asHpa, "-p", '{"spec":{"replicas":6}}');
    expect(await writesAfter("blind", autoscale)).toEqual([]);
  });

  test("are the manifest's with no autoscaler, and at zero, where an HPA does nothing", async () => {
    await set("plain", [deployment("plain", { replicas: 2 })]);
    await scale("plain", 5);
    await set("plain", [deployment("plain", { replicas: 2 })]);
    expect(await replicasOf("plain")).toBe(2);
    await scale("plain", 0);
    await set("plain", [deployment("plain", { replicas: 2 }), hpa("plain")]);
    expect(await replicasOf("plain")).toBe(2);
  });
});

describe("a webhook", () => {
  const hookOf = async (name) => (await get(ValidatingWebhookConfiguration, name)).webhooks[0];
  const BUNDLE = "/webhooks/0/clientConfig/caBundle";

  test.for([
    ["placeholder", "Cg==", undefined, CA],
    ["empty", "", undefined, CA],
    ["null", null, undefined, CA],
    ["asked", OTHER_CA, { "cert-manager.io/inject-ca-from": "default/serving" }, CA],
    ["given", OTHER_CA, undefined, OTHER_CA],
  ])("has the right CA after an injection: %s", async ([name, given, annotations, expected]) => {
    await set(name, [webhook(name, {}, given, annotations)]);
    await write("injector", ValidatingWebhookConfiguration, name, { [BUNDLE]: CA });
    await set(name, [webhook(name, { timeoutSeconds: 5 }, given, annotations)]);
    expect(await hookOf(name)).toMatchObject({ timeoutSeconds: 5, clientConfig: { caBundle: expected } });
  });

  test("has the failurePolicy that its injector gave it, and nobody else's", async () => {
    await place("istio", [webhook("istio", { failurePolicy: "Ignore" })]);
    const flip = (manager, more) =>
      write(manager, ValidatingWebhookConfiguration, "istio", { "/webhooks/0/failurePolicy": "Fail", ...more });
    expect(await writesAfter("istio", () => flip("stranger"))).toHaveLength(1);
    expect((await hookOf("istio")).failurePolicy).toBe("Ignore");
    expect(await writesAfter("istio", () => flip("pilot-discovery", { [BUNDLE]: CA }))).toEqual([]);
  });

  test("keeps the terms that AKS adds, while the manifest's own still change", async () => {
    const term = (key, value) => ({ key, operator: "NotIn", values: [value] });
    const aks = [term("control-plane", "true"), term("kubernetes.azure.com/managedby", "aks")];
    const selecting = (...matchExpressions) => [webhook("aks", { namespaceSelector: { matchExpressions } })];
    const setTerms = (manager, ...terms) =>
      write(manager, ValidatingWebhookConfiguration, "aks", {
        "/webhooks/0/namespaceSelector/matchExpressions": terms,
      });
    await place("aks", selecting(term("team", "a")));
    expect(await writesAfter("aks", () => setTerms("admissionsenforcer", term("team", "a"), ...aks))).toEqual([]);
    expect(await place("aks", selecting(term("team", "b")))).toEqual([]);
    await writesAfter("aks", () => setTerms("kubectl-edit", term("team", "b"), term("env", "prod"), ...aks));
    expect((await hookOf("aks")).namespaceSelector.matchExpressions).toEqual([term("team", "b"), ...aks]);
  });

  test("for conversion is served despite a placeholder, and keeps its injected CA", async () => {
    const clientConfig = { service: at("absent"), caBundle: "Cg==" };
    const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    const [crd] = custom("Converted", ANYTHING, { conversion });
    await place("converted", [crd]);
    await fleet.reaches("converted", "complete");
    const inject = () =>
      write("injector", CustomResourceDefinition, crd.metadata.name, {
        "/spec/conversion/webhook/clientConfig/caBundle": CA,
      });
    expect(await writesAfter("converted", inject)).toEqual([]);
  });
});

describe("a blank", () => {
  const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];

  test("stays as a program has filled it, with no write", async () => {
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { to: "blank" } }] };
    const objects = [
      object(ClusterRole, "blank", { aggregationRule, rules: [] }),
      object(Role, "blank", { rules: [] }),
      object(ConfigMap, "blank", { data: { id: "" } }),
      object(ConfigMap, "lock", { data: {} }),
      object(ValidatingWebhookConfiguration, "blank", { webhooks: [] }),
      object(Service, "blank", { spec: { type: "NodePort", clusterIP: "", ports: [{ port: 80, nodePort: null }] } }),
    ];
    expect(await place("blank", objects)).toEqual([]);
    const writes = await writesAfter("blank", async () => {
      await client.apply(ClusterRole, { metadata: { name: "blank" }, rules }, { fieldManager: "aggregator" });
      await write("operator", Role, "blank", { "/rules": rules });
      await write("operator", ConfigMap, "blank", { "/data/id": "42" });
      await write("operator", ConfigMap, "lock", { "/data": { leader: "a" } });
      await write("operator", ValidatingWebhookConfiguration, "blank", { "/webhooks": webhook("").webhooks });
      await one.restartRelay();
    });
    expect(writes).toEqual([]);
  });

  test("is restored after a person has filled it, and in a NetworkPolicy after anybody has", async () => {
    const objects = [
      object(Role, "edited", { rules: [] }),
      object(NetworkPolicy, "edited", { spec: { podSelector: {}, ingress: [] } }),
    ];
    await set("edited", objects);
    await write("kubectl-edit", Role, "edited", { "/rules": rules });
    await write("operator", NetworkPolicy, "edited", { "/spec/ingress": [{}] });
    await set("edited", objects);
    expect((await get(Role, "edited")).rules).toBeNull();
    expect((await get(NetworkPolicy, "edited")).spec.ingress).toBeUndefined();
  });

  test("in a Secret never wipes what another wrote, but does empty the set's own value", async () => {
    const secret = (name, stringData) => [object(Secret, name, { stringData })];
    await set("tls", secret("tls", { key: "", mine: "a" }));
    await write("kubectl-patch", Secret, "tls", { "/data/key": btoa("filled") });
    await set("tls", secret("tls", { key: "", mine: "", added: "" }));
    expect((await get(Secret, "tls")).data).toEqual({ key: btoa("filled"), mine: "", added: "" });

    await client.create(Secret, { metadata: at("found"), stringData: { key: "only copy" } }, { fieldManager: "helm" });
    for (const _ of [1, 2]) await set("found", secret("found", { key: "" }), { adopt: true });
    expect((await get(Secret, "found")).data).toEqual({ key: btoa("only copy") });
  });
});

describe("an ignored field", () => {
  test("is sent at creation, and then neither changed nor removed until the rule goes", async () => {
    const rule = ignoring("ConfigMap", "/data/seed");
    const dataAfter = async (data, options) =>
      (await set("seed", [object(ConfigMap, "seed", data && { data })], options)).objects[0].live.data;
    expect(await dataAfter({ seed: "1", a: "1" }, rule)).toEqual({ seed: "1", a: "1" });
    expect(await dataAfter({ seed: "2", a: "2" }, rule)).toEqual({ seed: "1", a: "2" });
    expect(await dataAfter(undefined, rule)).toEqual({ seed: "1" });
    expect(await dataAfter({ a: "3" })).toEqual({ a: "3" });
  });

  test("causes no write when others change it, in a merged list or in one that is replaced whole", async () => {
    const tolerations = [{ key: "a", value: "1" }];
    const POD = "/spec/template/spec";
    const rule = ignoring("Deployment", `${POD}/containers/0/image`, `${POD}/tolerations/*/value`);
    const web = (key) => [deployment("listed", {}, {}, { tolerations: [{ ...tolerations[0], key }] })];
    expect(await place("listed", web("a"), rule)).toEqual([]);
    const change = () =>
      write("updater", Deployment, "listed", {
        [`${POD}/containers/0/image`]: "app:9",
        [`${POD}/tolerations/0/value`]: "9",
        [`${POD}/containers/0`]: { name: "injected", image: "side:1" },
      });
    expect(await writesAfter("listed", change)).toEqual([]);
    expect(await place("listed", web("b"), rule)).toEqual([]);
    expect(await podOf("listed")).toMatchObject({
      containers: [{ image: "side:1" }, { image: "app:9" }],
      tolerations: [{ key: "b", value: "9" }],
    });
  });

  test("is not rolled back by a write that races with its change", async () => {
    const rule = ignoring("ConfigMap", "/data/seed");
    await place("raced", [object(ConfigMap, "raced", { data: { seed: "1", a: "1" } })], rule);
    const raced = one.faults.onWrite(
      ({ name }) => name === "raced",
      () => write("other", ConfigMap, "raced", { "/data/seed": "theirs" }),
    );
    await place("raced", [object(ConfigMap, "raced", { data: { seed: "1", a: "2" } })], rule);
    await raced;
    expect((await get(ConfigMap, "raced")).data).toEqual({ seed: "theirs", a: "2" });
  });

  test("of a Secret keeps its first value, although the set cannot read it", async () => {
    const rule = ignoring("Secret", "/stringData/password");
    const secret = (stringData) => [object(Secret, "random", { stringData })];
    const stored = async () => Object.values((await get(Secret, "random")).data).map(atob);
    expect(await place("random", secret({ password: "first", user: "a" }), rule)).toEqual([]);
    expect(await place("random", secret({ password: "second", user: "b" }), rule)).toEqual([]);
    expect(await stored()).toEqual(["first", "b"]);
    await place("random", secret({}), rule);
    expect(await stored()).toEqual(["first"]);
    await place("random", secret({ user: "c" }));
    expect(await stored()).toEqual(["c"]);
  });
});

describe("nulls in a custom resource", () => {
  const properties = { size: { type: "integer" }, tuning: { type: "object" }, values: ANYTHING };
  const [crd, Cache] = custom("Cache", { type: "object", properties });

  test.for([
    ["refused", { size: 3, tuning: null }, { size: 3 }],
    ["meant", { values: { limit: null } }, { values: { limit: null } }],
  ])("are dropped only if its schema refuses them: %s", async ([name, spec, stored]) => {
    await one.installCrds([crd]);
    await place(name, [object(Cache, name, { spec })]);
    expect((await get(Cache, name)).spec).toEqual(stored);
    expect(await writesAfter(name, () => one.restartRelay())).toEqual([]);
  });
});

test.for([{}, { labels: { team: "shop" } }])(
  "a Namespace that is being deleted is tried again: %j",
  async (metadata) => {
    const name = await one.namespace();
    await client.delete(Namespace, name);
    await expect(set(name, [object(Namespace, name, {}, metadata)])).rejects.toMatchObject({
      set: { health: "progressing", message: `Namespace ${name}: an earlier one is still being deleted` },
    });
  },
);

describe("beside real Helm", () => {
  async function helmInstall(name, objects, serverSide) {
    const chart = await mkdtemp(join(tmpdir(), "outrigger-chart-"));
    onTestFinished(() => rm(chart, { recursive: true }));
    await mkdir(join(chart, "templates"));
    await writeFile(join(chart, "Chart.yaml"), `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`);
    await writeFile(join(chart, "templates/all.yaml"), objects.map((one) => `---\n${JSON.stringify(one)}\n`).join(""));
    const flags = ["--kubeconfig", one.controlPlane.kubeconfig, `--server-side=${serverSide}`];
    await promisify(execFile)("helm", ["install", name, chart, ...flags], { env: { ...process.env, HOME: chart } });
  }
  const variable = (name, value) => ({ name, value });
  const port = (name, containerPort) => ({ name, containerPort });
  const REPEATED = {
    env: [variable("A", "1"), variable("B", "$(A)"), variable("A", "2")],
    ports: [port("http", 80), port("admin", 81), port("metrics", 80), port("health", 80)],
  };
  const untidy = (name, container) =>
    deployment(
      name,
      { replicas: null, strategy: { rollingUpdate: { maxSurge: 2 } } },
      {
        args: ["a", null],
        env: [variable("A", null)],
        securityContext: null,
        resources: { limits: { cpu: null } },
        readinessProbe: { httpGet: { port: 80 } },
        ...container,
      },
      { nodeSelector: { pool: null }, affinity: { nodeAffinity: null }, volumes: [{ name: "v", emptyDir: null }] },
    );

  test("nulls and repeated ports end as they do with Helm, and the last of a repeated variable wins", async () => {
    await helmInstall("theirs", [untidy("theirs", REPEATED)], false);
    expect(await place("ours", [untidy("ours", REPEATED)])).toEqual([]);
    const expected = await podOf("theirs");
    expected.containers[0].env = [variable("B", "1"), variable("A", "2")];
    expect(await podOf("ours")).toEqual(expected);
    await place("ours", [untidy("ours", { ...REPEATED, image: "app:2" })]);
    expect((await podOf("ours")).containers[0].ports).toEqual(expected.containers[0].ports);
  });

  test.for([
    ["helm-3", false, REPEATED],
    ["helm-4", true, {}],
  ])("taking over from %s restarts no Pod, and a later revision drops any field", async ([name, serverSide, more]) => {
    const conversion = {
      strategy: "Webhook",
      webhook: { conversionReviewVersions: ["v1"], clientConfig: { service: at("absent") } },
    };
    const kind = `Helm${name.at(-1)}`;
    const ports = [{ port: 80 }];
    const first = [
      untidy(name, more),
      hpa(name, { behavior: { scaleDown: { stabilizationWindowSeconds: 10 } } }),
      object(Service, name, { spec: { type: "NodePort", ports, sessionAffinity: "ClientIP" } }, { labels: { a: "b" } }),
      object(Secret, name, { stringData: { a: "1", b: "2" } }),
      custom(kind, ANYTHING, { conversion })[0],
    ];
    await helmInstall(name, first, serverSide);
    const before = await get(Deployment, name);
    for (const _ of [1, 2]) await set(name, first, { adopt: true });
    expect((await get(Deployment, name)).spec).toEqual(before.spec);

    const bare = (named, crdKind) => [
      deployment(named),
      hpa(named),
      object(Service, named, { spec: { ports } }),
      object(Secret, named, { stringData: { a: "1" } }),
      custom(crdKind)[0],
    ];
    const specsOf = async (named, crdKind) => {
      const { objects } = await set(named, bare(named, crdKind));
      const [web, scaler, service, , crd] = objects.map(({ live }) => live);
      const { clusterIP, clusterIPs, ...serviceSpec } = service.spec;
      const { data } = await get(Secret, named);
      const { strategy, template } = web.spec;
      return [
        strategy,
        template.spec,
        scaler.spec.behavior,
        serviceSpec,
        service.metadata.labels.a,
        data,
        crd.spec.conversion,
      ];
    };
    expect(await specsOf(name, kind)).toEqual(await specsOf(`${name}-fresh`, `Fresh${kind}`));
  });
});
