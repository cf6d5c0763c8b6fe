// The examples of docs/placements.md, in a project made by `outrigger init`, with the RBAC that it generates.
import { once } from "node:events";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { App } from "../../examples/fleet-app/controller.ts";
import { ConfigMap, Deployment, Service } from "../../src/kinds.ts";
import { startFleet } from "../../src/testing/index.ts";
import { installedProject, ROOT, run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { serverForWorker } from "../support/server-for-worker.ts";
import { rollOut } from "./support.ts";

const WORKER = `import { createOperator } from "outrigger";
import { clusterSync } from "./src/cluster-sync/controller.ts";
import { apps } from "./src/fleet-app/controller.ts";

const operator = createOperator({ controllers: [apps, clusterSync] });

export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
`;
const KINDS = ["namespaces", "configmaps", "services", "deployments.apps"];
const documents = new Map();
const source = serverForWorker(({ url }, response) => response.end(JSON.stringify(documents.get(url) ?? [])));
let project;
let fleet;

beforeAll(async () => {
  project = await installedProject();
  for (const name of ["fleet-app", "cluster-sync"]) {
    await cp(join(ROOT, "examples", name), join(project.directory, "src", name), { recursive: true });
  }
  await cp(join(ROOT, "examples/helm-rollout"), project.directory, { recursive: true });
  await cp(join(ROOT, "examples/fleet-repo"), project.directory, { recursive: true });
  await writeFile(join(project.directory, "worker.ts"), WORKER);
  const consent = ["--accept-placements-from=admin,hub", `--placement-kind=${KINDS}`];
  const rbac = await project.outrigger(
    "manifests",
    "--operator=worker.ts",
    "--rbac-only",
    "--namespace=default",
    ...consent,
  );
  await writeFile(join(project.directory, "rbac.yaml"), rbac.output);
  await once(source.listen(0, "127.0.0.1"), "listening");

  async function beforeRelay({ controlPlane, apply }) {
    await apply(join(project.directory, "rbac.yaml"));
    const token = await controlPlane.kubectl("create", "token", "outrigger-relay");
    return { kubeconfig: await controlPlane.kubeconfigFor(token.trim()) };
  }
  fleet = await startFleet({
    worker: join(project.directory, "wrangler.toml"),
    settings: { "cluster-sync": { url: `http://127.0.0.1:${source.address().port}` } },
    // The relay's own list of kinds is left out, so that the generated RBAC alone holds it back.
    relay: { acceptPlacementsFrom: ["admin", "hub"] },
    controlPlane: { controllerManager: false },
    clusters: {
      hub: { labels: { role: "hub" }, crds: [App], beforeRelay },
      canary: { labels: { env: "prod", ring: "canary" }, beforeRelay },
      prod: { labels: { env: "prod" }, beforeRelay },
    },
  });
});

afterAll(async () => {
  await fleet?.stop();
  await project?.remove();
  source.close();
});

function shell(command, token = fleet.worker.adminToken) {
  const env = { OUTRIGGER_URL: fleet.worker.url, OUTRIGGER_ADMIN_TOKEN: token };
  return run(
    project.directory,
    "sh",
    ["-c", command.replaceAll("outrigger ", `"${process.execPath}" "${project.bin}" `)],
    env,
  );
}

test("a Helm chart's output is rolled out in waves", async () => {
  const { canary, prod } = fleet.clusters;
  const key = { namespace: "shop", name: "shop" };
  const apply = (values, flags = "") =>
    shell(`helm template shop ./chart ${values} | outrigger placement apply -f rollout.yaml -f - ${flags}`);
  expect((await apply("")).output).toContain("shop: stored, at revision 1, for 2 clusters.");
  await fleet.reaches("shop", "approval");
  expect([Boolean(await canary.client.get(Service, key)), await prod.client.get(Service, key)]).toEqual([
    true,
    undefined,
  ]);
  expect(await shell("outrigger placement approve shop --wait")).toMatchObject({ code: 0 });
  expect((await prod.client.get(ConfigMap, key)).data).toEqual({ colour: "blue" });
  expect((await apply("")).output).toContain("shop: unchanged");

  expect(await apply("--set port=80000,colour=red", "--wait")).toMatchObject({
    code: 2,
    output: expect.stringContaining("must be between 1 and 65535"),
  });
  expect((await prod.client.get(ConfigMap, key)).data).toEqual({ colour: "blue" });
  expect(await apply("--values=missing.yaml")).toMatchObject({
    code: 1,
    output: expect.stringContaining("standard input holds no object"),
  });
  expect(await shell("outrigger placement undo shop --wait")).toMatchObject({ code: 0 });
  expect((await canary.client.get(ConfigMap, key)).data).toEqual({ colour: "blue" });
});

test("a fleet is run from a repository, with a token that is limited to its clusters", async () => {
  const { canary, prod } = fleet.clusters;
  const key = { namespace: "web", name: "web" };
  const git = "git -c user.name=test -c user.email=test@example.com";
  const { token } = JSON.parse(
    (await shell("outrigger token add ci --allow place --clusters env=prod --json 2>/dev/null")).output,
  );
  await shell("outrigger cluster set canary --value region=north && outrigger cluster set prod --value region=south");
  await shell("git init -q && git remote add origin git@example.com:acme/platform.git");
  const render = (values) => `helm template web ./chart -n web --include-crds ${values} > fleet/web/rendered.yaml`;
  const commit = (change, subject) => shell(`${change}; git add -A fleet && ${git} commit -qm "${subject}"`);
  const sync = (flags = "--wait --timeout 1m") => shell(`outrigger placement sync fleet ${flags}`, token);
  const said = (code, text) => ({ code, output: expect.stringMatching(text) });
  const dataIn = async ({ client }) => (await client.get(ConfigMap, key))?.data;

  await commit(render(""), "Add web");
  expect(await sync("--dry-run")).toMatchObject(said(0, /\+ Service web\/web/));
  expect(await fleet.placement("base")).toBeUndefined();
  expect(await sync()).toMatchObject(said(0, "web: revision 1, complete, 2 of 2 healthy"));
  expect([await dataIn(canary), await dataIn(prod)]).toEqual([
    { colour: "blue", region: "north" },
    { colour: "blue", region: "south" },
  ]);
  expect(await sync()).toMatchObject(said(0, /base: unchanged.*web: unchanged/s));
  expect((await fleet.placement("web")).folder).toBe("example.com/acme/platform/fleet");

  await commit(render("--values missing.yaml"), "Render in vain");
  expect(await sync()).toMatchObject(said(1, "rendered.yaml holds no object"));
  await commit(render("--set port=80000,colour=red"), "Move the port");
  expect(await sync("--dry-run")).toMatchObject(said(2, "must be between 1 and 65535"));
  for (const _ of ["fails", "is not tried again"])
    expect(await sync()).toMatchObject(said(2, "Revision 2 of web was undone"));
  expect((await dataIn(canary)).colour).toBe("blue");
  await commit(render("--set colour=red"), "Paint it red");
  expect(await sync()).toMatchObject(said(0, "web: revision 3, complete"));
  expect(await shell("outrigger placement history web", token)).toMatchObject(said(0, /\n3 .* ci .*Paint it red/));
  expect(await shell("outrigger placement diff web --from 1", token)).toMatchObject(said(0, /colour.*blue.*red/));

  await commit("rm -r fleet/web", "Retire web");
  expect(await sync("")).toMatchObject(said(0, "web is missing from fleet, and is left as it is"));
  expect(await dataIn(prod)).toBeDefined();
  expect(await sync("--prune --wait")).toMatchObject({ code: 0 });
  expect([await dataIn(prod), await fleet.placement("web")]).toEqual([undefined, undefined]);
});

test("the target's owner consents: the generated RBAC covers only the kinds that were named", async () => {
  const objects = [{ apiVersion: "v1", kind: "Secret", metadata: { namespace: "default", name: "unnamed" } }];
  await fleet.place("unnamed", { clusters: { ids: ["prod"] }, objects });
  expect((await fleet.reaches("unnamed", "halted")).clusters[0].message).toContain("secrets is forbidden");
});

test("a hub controller owns workloads in other clusters, and gathers their status", async () => {
  const { hub, canary, prod } = fleet.clusters;
  const key = { namespace: "default", name: "cart" };
  const statusOfApp = async () => (await hub.client.get(App, key)).status;
  await hub.client.create(App, { metadata: key, spec: { image: "cart:1", clusters: {} } });
  await rollOut(canary, "cart");
  await eventually(statusOfApp).toEqual({ phase: "progressing", healthy: 1, total: 2, readyReplicas: 1 });
  await rollOut(prod, "cart");
  await eventually(statusOfApp).toEqual({ phase: "complete", healthy: 2, total: 2, readyReplicas: 2 });

  await hub.client.delete(App, key);
  await eventually(() => hub.client.get(App, key)).toBeUndefined();
  expect([await canary.client.get(Deployment, key), await prod.client.get(Deployment, key)]).toEqual([
    undefined,
    undefined,
  ]);
});

test("a controller with no object syncs each cluster from an HTTP source", async () => {
  const { prod } = fleet.clusters;
  const key = { namespace: "default", name: "synced" };
  documents.set("/prod.json", [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "synced" }, data: { from: "http" } },
  ]);
  expect(await prod.reconcile("cluster-sync", { name: "cluster" })).toMatchObject({ outcome: "success" });
  expect((await prod.client.get(ConfigMap, key)).data).toEqual({ from: "http" });
  documents.clear();
  await prod.reconcile("cluster-sync", { name: "cluster" });
  expect(await prod.client.get(ConfigMap, key)).toBeUndefined();
});
