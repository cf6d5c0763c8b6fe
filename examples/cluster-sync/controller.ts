import { defineController, type ObjectManifest, ThisCluster } from "outrigger";
import { ConfigMap } from "outrigger/kinds";
import * as z from "zod";

export const clusterSync = defineController({
  name: "cluster-sync",
  for: ThisCluster,
  resync: "5m",
  settings: z.object({ url: z.url() }),
  // The set's record is a ConfigMap too. Name every other kind that the source may send.
  rbac: [{ kind: ConfigMap, verbs: ["get", "list", "watch", "create", "patch", "delete"] }],

  async reconcile(_, { client, cluster, fetch, settings }) {
    const response = await fetch(`${settings.url}/${cluster.id}.json`);
    // An error page must not be taken for an empty list, which would delete every object.
    if (!response.ok) throw new Error(`the source answered ${response.status}`);
    await client.applySet("cluster-sync", (await response.json()) as ObjectManifest[], { namespace: "default" });
  },
});
