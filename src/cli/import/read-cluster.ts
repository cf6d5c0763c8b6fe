import type { Input } from "../../files/manifest-files.ts";
import { CustomResourceDefinition } from "../../kinds.ts";
import type { CrdManifest } from "../../kube/crd.ts";
import { messageOf } from "../../kube/errors.ts";
import { parseJson } from "../../kube/json.ts";

interface Cluster {
  kubeconfig: string;
  context?: string | undefined;
}

const { apiVersion, kind, plural } = CustomResourceDefinition;

/** The CRDs of a cluster that have one of these names or groups, or all of them if none is given. */
export async function readCluster(cluster: Cluster, names: readonly string[]): Promise<Input[]> {
  const origin = `the cluster of ${cluster.kubeconfig}`;
  const list = await get(cluster, `/apis/${apiVersion}/${plural}`).catch((error: unknown) => {
    throw new Error(`cannot list the CRDs in ${origin}: ${messageOf(error)}`);
  });
  const { items } = parseJson(list) as { items: CrdManifest[] };
  const namesOf = (crd: CrdManifest) => [crd.metadata.name, crd.spec.group];
  const known = new Set(items.flatMap(namesOf));
  for (const name of names) {
    if (known.has(name)) continue;
    const similar = [...known].filter((other) => other.includes(name.toLowerCase())).slice(0, 5);
    throw new Error(
      `${origin} has no CRD or group named ${name}${similar.length > 0 ? `; it has ${similar.join(", ")}` : ""}`,
    );
  }
  const chosen = items.filter((crd) => names.length === 0 || namesOf(crd).some((name) => names.includes(name)));
  return [{ origin, documents: chosen.map((crd) => ({ ...crd, apiVersion, kind })) }];
}

async function get(cluster: Cluster, path: string): Promise<string> {
  // This is slow to load, and importing files does not need it.
  const { connect } = await import("../../apiserver/api-server.ts");
  const api = await connect(cluster);
  try {
    return (await api.request({ path, timeoutMs: 120_000 })).text;
  } finally {
    await api.close();
  }
}
