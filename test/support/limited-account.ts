import { connect } from "../../src/apiserver/api-server.ts";
import { messageOf } from "../../src/kube/errors.ts";
import { waitFor } from "../../src/testing/wait.ts";

/**
 * Gives a kubeconfig for a service account's token, after waiting until the API server accepts each installed kind as
 * an owner. The check creates an Event as a dry run, so there is no wait for an account that may not create Events.
 *
 * To check an owner reference from anybody but an administrator, the API server looks its kind up in a list that it
 * keeps for up to 30 s. On a shared server that list may date from the previous test file, and until it is renewed the
 * server refuses every child of a newer kind.
 */
export async function limitedKubeconfig(controlPlane, token) {
  const kubeconfig = await controlPlane.kubeconfigFor(token.trim());
  const columns = "custom-columns=:.spec.group,:.status.storedVersions[0],:.spec.names.kind";
  const table = await controlPlane.kubectl("get", "crds", "--no-headers", "-o", columns);
  const api = await connect({ kubeconfig });
  try {
    for (const [, group, version, kind] of table.matchAll(/^(\S+) +(\S+) +(\S+)$/gm)) {
      const isKnown = async () => !/RESTMapping/.test(await refusalOfChild(api, `${group}/${version}`, kind));
      await waitFor(`the API server to take ${kind} for an owner`, isKnown);
    }
  } finally {
    await api.close();
  }
  return kubeconfig;
}

/** What the API server says against an Event with an owner of this kind, if anything. Nothing is stored. */
export function refusalOfChild(api, apiVersion, kind) {
  const ownerReferences = [{ apiVersion, kind, name: "owner", uid: "none", blockOwnerDeletion: true }];
  const request = {
    method: "POST",
    path: "/api/v1/namespaces/default/events",
    query: { dryRun: "All" },
    contentType: "application/json",
    body: JSON.stringify({ metadata: { name: "child", ownerReferences }, involvedObject: { namespace: "default" } }),
  };
  return api.request(request).then(() => "", messageOf);
}
