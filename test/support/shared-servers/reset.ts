// Puts a cluster back as it was, by editing etcd. Finalizers and webhooks have no say there, and the API server learns
// of each change from its watches, as it would of another API server's.
import { isDeepStrictEqual } from "node:util";
import { Agent, fetch as fetchWith } from "undici";
import { waitFor } from "../../../src/testing/wait.ts";

/** The API server keeps renewing these. */
const SERVERS_OWN = /^\/registry\/(masterleases\/|leases\/kube-system\/apiserver-)/;
/** The API server acts on these for a while after their deletion, and does not say when it has stopped. */
const LINGERING = /^\/registry\/((mutating|validating)(webhook|admission)|flowschemas|prioritylevel)/;
/** Past this, a new start is cheaper. */
const MAX_CHANGES = 5000;
const TIMEOUT_MS = 20_000;

/** Notes the cluster's state, and gives a function that goes back to it. That gives false, or throws, if it cannot. */
export async function rememberState(servers) {
  async function etcd(method, body) {
    const response = await fetch(`${servers.etcdUrl}/v3/kv/${method}`, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`etcd refused a ${method}: ${await response.text()}`);
    return response.json();
  }

  /** By name. etcd gives keys and values in base64. */
  async function read({ values }) {
    const { kvs } = await etcd("range", { key: btoa("/registry/"), range_end: btoa("/registry0"), keys_only: !values });
    return new Map(kvs.map((pair) => [atob(pair.key), pair]).filter(([name]) => !SERVERS_OWN.test(name)));
  }

  /** What discovery lists, in its plain and its aggregated form, which different controllers keep up. */
  async function groups() {
    const dispatcher = new Agent({ connect: { ca: servers.ca } });
    const get = async (accept) => {
      const headers = { accept, authorization: `Bearer ${servers.adminToken}` };
      return (await fetchWith(`${servers.url}/apis`, { dispatcher, headers })).json();
    };
    try {
      const plain = await get("application/json");
      const aggregated = await get("application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList");
      return [...plain.groups.map(({ name }) => name), ...aggregated.items.map(({ metadata }) => metadata.name)].sort();
    } finally {
      await dispatcher.destroy();
    }
  }

  // The API server makes these just after it turns ready.
  const lateComers = [
    "namespaces/kube-node-lease",
    "services/specs/default/kubernetes",
    "configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking",
  ];
  const original = await waitFor("the API server's own objects", async () => {
    const pairs = await read({ values: true });
    return lateComers.every((name) => pairs.has(`/registry/${name}`)) && pairs;
  });
  const originalGroups = await groups();

  async function changes() {
    const present = await read({ values: false });
    const added = [...present].filter(([name]) => !original.has(name));
    const altered = [...original].filter(([name, pair]) => present.get(name)?.mod_revision !== pair.mod_revision);
    return { added, altered };
  }

  async function undo({ added, altered }) {
    // Objects go before their definitions, as they would through the API server.
    const isDefinition = ([name]) => Number(/^\/registry\/api(extensions|registration)\.k8s\.io\//.test(name));
    for (const [, { key }] of added.toSorted((a, b) => isDefinition(a) - isDefinition(b)))
      await etcd("deleterange", { key });
    for (const [, pair] of altered)
      pair.mod_revision = (await etcd("put", { key: pair.key, value: pair.value })).header.revision;
  }

  return async () => {
    const left = await changes();
    if (left.added.length > MAX_CHANGES || left.added.some(([name]) => LINGERING.test(name))) return false;
    // A write that was under way when its client was cut off may land late, so it takes two clean looks in a row.
    let cleanLooks = 0;
    const isBack = async () => {
      const { added, altered } = await changes();
      await undo({ added, altered });
      const clean = added.length + altered.length === 0 && isDeepStrictEqual(await groups(), originalGroups);
      cleanLooks = clean ? cleanLooks + 1 : 0;
      return cleanLooks === 2;
    };
    return waitFor("the cluster to be as it was", isBack, TIMEOUT_MS);
  };
}
