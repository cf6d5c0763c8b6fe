import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect as connectToApi } from "../../src/apiserver/api-server.ts";
import { type ControlPlane, startControlPlane } from "../../src/testing/control-plane.ts";
import { installCrds } from "../../src/testing/manifests.ts";
import { reservePort } from "../../src/testing/ports.ts";
import { eventually } from "../support/eventually.ts";

function listening(url) {
  return new Promise((resolve) => {
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    socket.on("error", () => resolve(false));
    socket.on("connect", () => resolve(Boolean(socket.destroy())));
  });
}

describe("a control plane", () => {
  let plane: ControlPlane;
  beforeAll(async () => {
    plane = await startControlPlane({ controllerManager: "later" });
  });
  afterAll(() => plane?.stop());

  async function create(object, ...args) {
    const file = join(plane.directory, `${object.metadata.name}.json`);
    await writeFile(file, JSON.stringify(object));
    return JSON.parse(await plane.kubectl("create", "-f", file, "-o", "json", ...args));
  }
  async function install(crd) {
    const api = await connectToApi(plane);
    await installCrds(api, [crd]).finally(api.close);
  }
  const configMap = (name, metadata = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata } });
  const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
    ownerReferences: [{ apiVersion, kind, name, uid, blockOwnerDeletion: true }],
  });

  test("holds a service account's token to RBAC, owner references included", async () => {
    await plane.kubectl("create", "serviceaccount", "limited");
    await plane.kubectl("create", "role", "limited", "--verb=create", "--resource=configmaps");
    await plane.kubectl("create", "rolebinding", "limited", "--role=limited", "--serviceaccount=default:limited");
    const token = (await plane.kubectl("create", "token", "limited")).trim();
    const limited = `--kubeconfig=${await plane.kubeconfigFor(token)}`;
    await eventually(() => plane.kubectl("auth", "can-i", "create", "configmaps", limited)).toBe("yes\n");

    const owner = await create(configMap("allowed"), limited);
    await expect(plane.kubectl("get", "secrets", limited)).rejects.toThrow(/default:limited" cannot list/);
    await expect(create(configMap("blocking", ownedBy(owner)), limited)).rejects.toThrow(/blockOwnerDeletion/);
  });

  test("looks for a Service's endpoints to call a webhook, and not for its cluster IP", async () => {
    // A headless Service has no cluster IP, so this test dials nothing even when it fails.
    await plane.kubectl("create", "service", "clusterip", "hook", "--clusterip=None", "--tcp=443");
    const clientConfig = { service: { namespace: "default", name: "hook" } };
    const added = ["crd/gadgets.example.org", "validatingwebhookconfiguration/hook"];
    onTestFinished(() => plane.kubectl("delete", "--ignore-not-found", ...added));
    const noEndpoints = /no endpoints available for service .?"hook/;

    await create({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "hook" },
      webhooks: [
        {
          name: "hook.example.com",
          clientConfig,
          rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] }],
          objectSelector: { matchLabels: { hooked: "true" } },
          sideEffects: "None",
          admissionReviewVersions: ["v1"],
        },
      ],
    });
    const hooked = configMap("hooked", { labels: { hooked: "true" } });
    await eventually(() => create(hooked, "--dry-run=server").catch(String)).toMatch(noEndpoints);

    const schema = { openAPIV3Schema: { type: "object" } };
    await install({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "gadgets.example.org" },
      spec: {
        group: "example.org",
        scope: "Namespaced",
        names: { kind: "Gadget", plural: "gadgets" },
        versions: ["v1", "v2"].map((name) => ({ name, served: true, storage: name === "v1", schema })),
        conversion: { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } },
      },
    });
    const gadget = { apiVersion: "example.org/v2", kind: "Gadget", metadata: { name: "converted" } };
    await eventually(() => create(gadget).catch(String)).toMatch(noEndpoints);
  });

  test("keeps its address and data when the API server is killed", async () => {
    const { metadata } = await create(configMap("survivor"));
    await plane.killApiServer();
    expect(await listening(plane.url)).toBe(false);
    await plane.startApiServer();
    expect(await plane.kubectl("get", "configmap", "survivor", "-o", "jsonpath={.metadata.uid}")).toBe(metadata.uid);
  });

  test("compaction discards history, and may be repeated", async () => {
    const { metadata } = await create(configMap("old"));
    await create(configMap("new"));
    const body = JSON.stringify({ key: btoa("/"), revision: metadata.resourceVersion });
    const readOld = async () => (await fetch(`${plane.etcdUrl}/v3/kv/range`, { method: "POST", body })).text();
    expect(await readOld()).not.toContain("compacted");
    await plane.compact();
    await plane.compact();
    expect(await readOld()).toContain("compacted");
  });

  test("a restore of etcd takes objects back to the backup", async () => {
    await create(configMap("before"));
    await plane.backUpEtcd();
    await create(configMap("after"));
    await plane.restoreEtcd();
    const names = await plane.kubectl("get", "configmaps", "before", "after", "--ignore-not-found", "-o", "name");
    expect(names).toBe("configmap/before\n");
  });

  test("a controller manager started later collects custom resources and deletes namespaces", async ({ skip }) => {
    skip(!plane.hasControllerManager, "kube-controller-manager is not installed");
    await install({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "widgets.example.com" },
      spec: {
        group: "example.com",
        scope: "Namespaced",
        names: { kind: "Widget", plural: "widgets" },
        versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
      },
    });
    const widget = await create({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "parent" } });
    await create(configMap("child", ownedBy(widget)));
    await plane.kubectl("create", "namespace", "doomed");
    expect(await plane.kubectl("get", "serviceaccounts", "-n", "doomed", "-o", "name")).toBe("");

    await plane.startControllerManager();
    await plane.kubectl("delete", "widget/parent", "namespace/doomed", "--wait=false");
    const remaining = () => plane.kubectl("get", "configmap/child", "namespace/doomed", "--ignore-not-found");
    await eventually(remaining).toBe("");
  });
});

test("a control plane leaves nothing after stop()", async () => {
  const plane = await startControlPlane();
  await Promise.all([plane.stop(), plane.stop()]);
  expect([await listening(plane.url), await listening(plane.etcdUrl)]).toEqual([false, false]);
  expect(existsSync(plane.directory)).toBe(false);
  await expect(plane.startApiServer()).rejects.toThrow("after stop()");
});

test("a component that cannot start is reported in its own words", async () => {
  await expect(startControlPlane({ apiServerArgs: ["--no-such-flag"] })).rejects.toThrow(
    /kube-apiserver exited with code 1.*unknown flag: --no-such-flag/s,
  );
});

test("ports reserved at the same time all differ", async () => {
  // With this many, unguarded random picks would all but surely collide.
  const reservations = await Promise.all(Array.from({ length: 300 }, reservePort));
  for (const { release } of reservations) release();
  expect(new Set(reservations.map(({ port }) => port)).size).toBe(300);
});

// The signal goes to the whole process group, as a terminal's or a CI runner's does.
test.each(["SIGINT", "SIGKILL"])("%s to the parent leaves no process or file", async (signal) => {
  const source = (file) => JSON.stringify(new URL(`../../src/testing/${file}`, import.meta.url).href);
  const script = `
    import { tmpdir } from "node:os";
    import { findBinaries } from ${source("binaries.ts")};
    import { startEtcd } from ${source("etcd.ts")};
    import { reservePort } from ${source("ports.ts")};
    import { createSandbox } from ${source("processes.ts")};
    const sandbox = createSandbox(tmpdir());
    const [client, peer] = [await reservePort(), await reservePort()];
    const { url } = await startEtcd(sandbox, (await findBinaries()).etcd, client.port, peer.port);
    console.log(JSON.stringify({ url, directory: sandbox.directory }));`;
  const parent = spawn(process.execPath, ["--input-type=module", "-e", script], {
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void parent.kill("SIGKILL"));
  const [line] = await once(createInterface(parent.stdout), "line");
  const { url, directory } = JSON.parse(line);
  const remains = async () => [await listening(url), existsSync(directory)];
  expect(await remains()).toEqual([true, true]);

  process.kill(-parent.pid, signal);
  await eventually(remains).toEqual([false, false]);
});
