// Needs helm on PATH.
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { packRelay } from "../../scripts/pack-relay.ts";
import { VERSION } from "../../src/relay/version.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Gadget, Note, Widget } from "../fixtures/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { OPERATOR, prepareNamespace, reconciles, run, runPod } from "./pod.ts";
import { guardedWorker } from "./servers.ts";

const CHART = "deploy/chart";
const REQUIRED = "--set=worker.url=https://worker.test,cluster.id=prod-1,image.repository=relay";
const manifests = (...flags) => commandLine().ok("manifests", ...flags);
let env;

beforeAll(async () => {
  env = await startEnvironment({
    worker: OPERATOR,
    crds: [Widget, Gadget, Note],
    controlPlane: { controllerManager: false },
  });
  await env.relay.stop();
});
afterAll(() => env?.stop());

async function helm(...args) {
  const { directory, kubeconfig } = env.controlPlane;
  const { stdout, stderr } = await run("helm", args, {
    env: { PATH: process.env.PATH, HOME: directory, KUBECONFIG: kubeconfig },
  });
  // The API server's warnings come out here, Pod Security's among them.
  expect(stderr).toBe("");
  return stdout;
}

async function valuesFile(flags) {
  const path = join(env.controlPlane.directory, `${crypto.randomUUID()}.yaml`);
  await writeFile(path, await manifests("--helm-values", ...flags));
  return `--values=${path}`;
}

/** As kubectl reads them, which is YAML 1.1. */
function objectsIn(text) {
  const objects = parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS());
  return Object.fromEntries(objects.map((one) => [`${one.kind} ${one.metadata.namespace} ${one.metadata.name}`, one]));
}

test.for([
  ["nothing more", []],
  ["chosen controllers, read-only", ["--controller=errand,ticket", "--read-only"]],
  ["namespaces that YAML could misread", ["--watch-namespace=no,123", "--audit", "--allow-queries"]],
  ["placements of some kinds", ["--accept-placements-from=admin,hub", "--placement-kind=secrets,deployments.apps"]],
  ["placements of every kind", ["--accept-placements-from=admin", "--placement-kind=*", "--placement-namespace=no"]],
  [
    "placements in a read-only relay's namespaces",
    ["--accept-placements-from=admin", "--placement-kind=*", "--watch-namespace=a,b", "--read-only"],
  ],
  [
    "every connection setting",
    [
      ...[
        "--secret=other",
        "--pull-secret=a,b",
        "--relay-header=X-B: 2",
        "--relay-header=X-A: on",
        "--headers-secret=access",
      ],
      ...["--ca-config-map=ca", "--proxy=http://proxy.test:3128", "--proxy-bypass=.test,10.0.0.0/8"],
      ...[
        "--allow-origin=https://a.test",
        "--allow-origin=https://b.test:5000=b-ca",
        "--image=host.test:5000/relay:1@sha256:ab",
      ],
    ],
  ],
])("the chart and `outrigger manifests` agree: %s", async ([, more]) => {
  const flags = [`--operator=${OPERATOR}`, "--url=https://worker.test", "--cluster=prod-1", "--image=relay:1", ...more];
  const [values, printed] = await Promise.all([valuesFile(flags), manifests(...flags)]);
  const rendered = objectsIn(await helm("template", "outrigger", CHART, "--namespace=outrigger", values));
  expect(Object.keys(rendered).length).toBeGreaterThanOrEqual(5);
  expect(rendered).toEqual(objectsIn(printed));
});

test("with no image they agree too, the release fits its Secret, and a kubeconfig can be mounted", async () => {
  const chart = join(env.controlPlane.directory, "chart");
  await cp(CHART, chart, { recursive: true });
  await packRelay(join(chart, "files/relay.mjs.br"));
  const namespace = await prepareNamespace(env);
  const flags = [`--operator=${OPERATOR}`, "--url=https://worker.test", "--cluster=prod-1", `--namespace=${namespace}`];
  const release = ["outrigger", chart, `--namespace=${namespace}`, await valuesFile(flags)];
  await helm("install", ...release);
  expect(objectsIn(await helm("get", "manifest", "outrigger", `--namespace=${namespace}`))).toEqual(
    objectsIn(await manifests(...flags)),
  );

  const mounted = objectsIn(await helm("template", ...release, "--set=cluster.kubeconfigSecret=garden"));
  const { containers, volumes } = mounted[`Deployment ${namespace} outrigger-relay`].spec.template.spec;
  expect(volumes).toContainEqual({ name: "kubeconfig", secret: { secretName: "garden" } });
  const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === "kubeconfig");
  expect(containers[0].args).toContain(`--kubeconfig=${mountPath}/kubeconfig`);
});

test("one `helm install` gives the shipped controllers their permissions, with no Pod Security warning", async () => {
  const namespace = await prepareNamespace(env);
  await env.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted");
  await helm("lint", "--strict", CHART, REQUIRED);
  await helm("install", "outrigger-relay", CHART, `--namespace=${namespace}`, REQUIRED);

  const printed = await manifests(
    ...["--operator=worker.ts", `--namespace=${namespace}`],
    ...["--url=https://worker.test", "--cluster=prod-1", `--image=relay:${VERSION}`],
  );
  expect(objectsIn(await helm("get", "manifest", "outrigger-relay", `--namespace=${namespace}`))).toEqual(
    objectsIn(printed),
  );
});

test.for([
  [["--set=cluster.id=a,image.repository=r"], /set worker.url/],
  [[REQUIRED, "--set=worker.url=http://worker.test"], /worker.url/],
  [[REQUIRED, "--set=readonly=true"], /readonly/],
  [[REQUIRED, "--set=controllers={mine}"], /no permissions are known for the controller "mine".*--helm-values/],
])("helm refuses %j", async ([args, message]) => {
  await expect(helm("template", "outrigger", CHART, ...args)).rejects.toMatchObject({
    stderr: expect.stringMatching(message),
  });
});

test("with a user's own rules and scheduling, the installed relay reconciles; uninstalling takes its access away", async () => {
  const wanted = { "cf-access-client-secret": "first" };
  const worker = await guardedWorker(env, wanted);
  onTestFinished(worker.close);
  const namespace = await prepareNamespace(env, { access: { "CF-Access-Client-Secret": "first" } });
  await helm(
    ...[
      "install",
      "outrigger",
      CHART,
      `--namespace=${namespace}`,
      await valuesFile([`--operator=${OPERATOR}`]),
      REQUIRED,
    ],
    `--set=worker.url=${worker.url},cluster.id=test,cluster.existingSecret=outrigger-relay`,
    `--set=worker.proxy=${worker.proxy},worker.caConfigMap=company-ca,worker.headersSecret=access`,
    "--set=nodeSelector.pool=system,tolerations[0].operator=Exists,podLabels.team=platform,podAnnotations.note=hello",
  );
  const { spec } = JSON.parse(await env.kubectl("get", "deployment", "outrigger-relay", "-n", namespace, "-o=json"));
  expect(spec.template).toMatchObject({
    metadata: { labels: { team: "platform" }, annotations: { note: "hello" } },
    spec: { nodeSelector: { pool: "system" }, tolerations: [{ operator: "Exists" }] },
  });

  const { relay, put } = await runPod(env, namespace);
  onTestFinished(relay.stop);
  await reconciles(env, namespace, "installed by Helm");
  expect(relay.logs.filter(({ level }) => level !== "info")).toEqual([]);

  wanted["cf-access-client-secret"] = "second";
  await put("/etc/outrigger/headers/CF-Access-Client-Secret", "second\n");
  await reconciles(env, namespace, "with a rotated header");

  const listWidgets = () => env.kubectl("get", "widgets", `--as=system:serviceaccount:${namespace}:outrigger-relay`);
  await listWidgets();
  await helm("uninstall", "outrigger", `--namespace=${namespace}`);
  await eventually(() => listWidgets().catch(String)).toMatch(/Forbidden/);
});

test("the PodMonitor selects the relay's Pods and their metrics port, and names the cluster", async () => {
  const flags = ["--set=podMonitor.enabled=true,podMonitor.labels.release=mine", "--namespace=outrigger"];
  const objects = objectsIn(await helm("template", "outrigger-relay", CHART, REQUIRED, ...flags));
  const { metadata, spec } = objects["PodMonitor outrigger outrigger-relay"];
  const pod = objects["Deployment outrigger outrigger-relay"].spec.template;
  expect(metadata.labels.release).toBe("mine");
  expect(spec.selector.matchLabels).toEqual(pod.metadata.labels);
  expect(spec.podMetricsEndpoints).toMatchObject([
    { port: pod.spec.containers[0].ports[0].name, relabelings: [{ targetLabel: "cluster", replacement: "prod-1" }] },
  ]);
});
