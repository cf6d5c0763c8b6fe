import { join } from "node:path";
import { beforeEach } from "vitest";
import { BASE_RULES, rulesOf } from "../../src/protocol/rbac.ts";
import { startEnvironment } from "../../src/testing/index.ts";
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

/**
 * An environment for a controller's scenarios. Its relay has only the permissions that the controllers declare, and
 * the CRDs are upstream's if OUTRIGGER_UPSTREAM_CRDS names a folder with a subfolder for each controller.
 */
export async function scenarioEnvironment(name, { kinds, crds = [], ...options }) {
  const upstream = process.env.OUTRIGGER_UPSTREAM_CRDS;
  latest = await startEnvironment({
    ...options,
    crds: [...(upstream ? [join(upstream, name)] : kinds), ...crds],
    beforeRelay: withDeclaredPermissions,
  });
  return latest;
}

export async function withDeclaredPermissions({ controlPlane, worker, apply }) {
  const { controllers } = await worker.admin("GET", "/v1/controllers");
  const rules = [...BASE_RULES, ...rulesOf(controllers.flatMap(({ grants }) => grants))];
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
  await eventually(() => controlPlane.kubectl(...asRelay).catch(() => false), {
    message: "the role to take effect",
  }).toBeTruthy();
  return { kubeconfig: await controlPlane.kubeconfigFor(token.trim()) };
}
