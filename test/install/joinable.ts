import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startEdge } from "../../src/testing/edge.ts";

/**
 * Serves a Worker over https, and makes the relay's namespace with the ConfigMap `ca`. Gives the command's environment.
 * Unlike Cloudflare's, the certificate is one that the command, the relay and the API server must be told to trust.
 */
export async function prepareJoin(cluster, worker) {
  const edge = await startEdge(cluster.controlPlane, worker.url);
  onTestFinished(edge.stop);
  const caFile = join(cluster.controlPlane.directory, "edge.pem");
  await writeFile(caFile, cluster.controlPlane.ca);
  await cluster.kubectl("create", "namespace", "outrigger");
  await cluster.kubectl("label", "namespace", "outrigger", "pod-security.kubernetes.io/enforce=restricted");
  await cluster.kubectl("create", "configmap", "ca", "-n=outrigger", `--from-file=ca.crt=${caFile}`);
  return { OUTRIGGER_URL: edge.url, OUTRIGGER_ADMIN_TOKEN: worker.adminToken, NODE_EXTRA_CA_CERTS: caFile };
}
