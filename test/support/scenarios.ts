import { join } from "node:path";
import { beforeEach } from "vitest";
import { connect } from "../../src/apiserver/api-server.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { resourceName } from "../../src/kube/kind.ts";
import { BASE_RULES, rulesOf } from "../../src/protocol/rbac.ts";
import { describeController } from "../../src/runtime/declare/manifest.ts";
import { resourceAt } from "../../src/testing/faults.ts";
import { startCluster, startEnvironment } from "../../src/testing/index.ts";
import { reconcileOnce } from "../../src/testing/reconcile-once.ts";
import { eventually } from "./eventually.ts";

let latest;

// `settle` returns after a run that failed, so a test then sees only what is missing, and not why.
beforeEach(({ onTestFailed }) => {
  onTestFailed(({ task }) => {
    const failed = latest?.runs().filter(({ error }) => error) ?? [];
    const lines = failed.slice(-3).map(({ namespace, name, error }) => `\n  ${namespace}/${name}: ${error}`);
    const [first] = task.result.errors;
    if (lines.length > 0) first.message += `\nThe last runs that failed:${lines.join("")}`;
  });
});

/** The CRDs are upstream's if OUTRIGGER_UPSTREAM_CRDS names a folder with a subfolder for each controller. */
function crdsOf(name, kinds) {
  const upstream = process.env.OUTRIGGER_UPSTREAM_CRDS;
  return upstream ? [join(upstream, name)] : kinds;
}

/** An environment for a controller's scenarios. Its relay has only the permissions that the controllers declare. */
export async function scenarioEnvironment(name, { kinds, crds = [], ...options }) {
  latest = await startEnvironment({
    ...options,
    crds: [...crdsOf(name, kinds), ...crds],
    beforeRelay: withDeclaredPermissions,
  });
  return latest;
}

/**
 * A cluster for a controller's decisions, with no controller manager unless `controlPlane` asks for one.
 *
 * `run(target, options)` is `reconcileOnce` with only the permissions that the controller declares. It takes one more
 * option: `before(request)` is awaited ahead of each request to the API server, to race with it or to throw in its place.
 */
export async function scenarioCluster(name, { controller, kinds, crds = [], controlPlane = {} }) {
  const cluster = await startCluster({
    crds: [...crdsOf(name, kinds), ...crds],
    controlPlane: { controllerManager: false, ...controlPlane },
  });
  const api = await connect(await accountWith(cluster, describeController(controller, {}, "").grants));
  const memories = new Map();
  return {
    ...cluster,
    run(target, { before, ...options } = {}) {
      async function request(sent) {
        await before?.({ method: sent.method ?? "GET", resource: resourceAt(sent.path), path: sent.path });
        return api.request(sent);
      }
      return reconcileOnce({ ...api, request }, memories, controller, target.metadata ?? target, options);
    },
    stop: () => api.close().finally(cluster.stop),
  };
}

/** A `before` that calls `action` ahead of the run's first write of a kind. */
export function firstWrite(kind, action) {
  let struck = false;
  return ({ method, resource }) => {
    if (struck || method === "GET" || resource !== resourceName(kind)) return;
    struck = true;
    return action();
  };
}

export function serverError() {
  throw new ApiError({ code: 500, reason: "InternalError", message: "a staged 500" });
}

export async function withDeclaredPermissions({ worker, ...cluster }) {
  const { controllers } = await worker.admin("GET", "/v1/controllers");
  return accountWith(
    cluster,
    controllers.flatMap(({ grants }) => grants),
  );
}

async function accountWith({ controlPlane, apply }, grants) {
  const rules = [...BASE_RULES, ...rulesOf(grants)];
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const account = { name: "relay", namespace: "kube-system" };
  await apply([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    { apiVersion, kind: "ClusterRole", metadata: { name: "relay" }, rules },
    {
      apiVersion,
      kind: "ClusterRoleBinding",
      metadata: { name: "relay" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "relay" },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
  ]);
  const token = await controlPlane.kubectl("create", "token", "relay", "-n", "kube-system", "--duration=4h");
  const asRelay = ["get", "namespace", "kube-system", "--as=system:serviceaccount:kube-system:relay"];
  // The role takes a moment to come into effect.
  await eventually(() => controlPlane.kubectl(...asRelay)).toContain("kube-system");
  return { kubeconfig: await controlPlane.kubeconfigFor(token.trim()) };
}
