import { randomUUID } from "node:crypto";
import { connect } from "../apiserver/api-server.ts";
import { CustomResourceDefinition } from "../kinds.ts";
import { isApiError } from "../kube/errors.ts";
import type { Cluster } from "./cluster.ts";
import type { Edge } from "./edge.ts";
import { waitFor } from "./wait.ts";
import type { LocalWorker } from "./worker.ts";

interface Registration {
  kind: string;
  metadata: { name: string };
  webhooks?: object[];
}

const PROBE = "outrigger.dev/webhook-probe";

/** Registers a local Worker's webhooks as `outrigger cluster join` does, and waits until the API server calls them. */
export async function registerWebhooks(
  { client, controlPlane }: Pick<Cluster, "client" | "controlPlane">,
  worker: LocalWorker,
  edge: Edge,
  id: string,
): Promise<void> {
  const wanted = { url: edge.url, caBundle: btoa(controlPlane.ca) };
  const { items } = await worker.admin<{ items: Registration[] }>("POST", `/v1/clusters/${id}/webhooks`, wanted);
  const api = await connect(controlPlane);
  const apply = (group: string, object: Registration) =>
    api.request({
      method: "PATCH",
      path: pathTo(group, object),
      query: { fieldManager: "outrigger-webhooks", force: "true" },
      contentType: "application/apply-patch+yaml",
      body: JSON.stringify(object),
    });
  const isRefused = (mark: string): Promise<boolean> =>
    api
      .request({
        method: "POST",
        path: "/api/v1/namespaces/kube-system/configmaps",
        query: { dryRun: "All" },
        body: JSON.stringify({ metadata: { name: mark, labels: { [PROBE]: mark } } }),
      })
      .then(
        () => false,
        (error: unknown) => isApiError(error, "InternalError"),
      );

  try {
    for (const item of items) {
      if (!item.webhooks) {
        if (await client.get(CustomResourceDefinition, item.metadata.name)) await apply("apiextensions.k8s.io", item);
        continue;
      }
      const mark = randomUUID();
      await apply("admissionregistration.k8s.io", { ...item, webhooks: [...item.webhooks, probe(mark, edge)] });
      await waitFor(`the API server to use its ${item.kind}`, () => isRefused(mark));
    }
  } finally {
    await api.close();
  }
}

function pathTo(group: string, { kind, metadata }: Registration): string {
  return `/apis/${group}/v1/${kind.toLowerCase()}s/${metadata.name}`;
}

/**
 * An API server takes up a configuration a moment after storing it, and does not say when. This entry matches one
 * marked ConfigMap and always fails, since it trusts no authority of the edge. Once it does, its siblings are in force.
 */
function probe(mark: string, edge: Edge): object {
  return {
    name: "probe.test-kit.outrigger.dev",
    clientConfig: { url: edge.url },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] }],
    objectSelector: { matchLabels: { [PROBE]: mark } },
    failurePolicy: "Fail",
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
}
