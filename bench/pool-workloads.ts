// Workloads in which a change to something else, a Pod or a ConfigMap, must reach the status of a Pool.
import { randomBytes } from "node:crypto";
import type { ApiServer } from "../src/apiserver/api-server.ts";
import { createPod } from "./pod.ts";
import { Pool } from "./pool.ts";
import { inParallel, LOAD_CONCURRENCY } from "./population.ts";
import { type Key, list, merge, pathIn, pathOf, post, type Stored, typeOf, type Workload } from "./workloads.ts";

const poolPath = pathOf(Pool);
const podPath = pathIn("/api/v1", "pods");
const configMapPath = pathIn("/api/v1", "configmaps");

const createPool = (api: ApiServer, key: Key, spec: object): Promise<string> =>
  post(api, poolPath(key.namespace), { ...typeOf(Pool), metadata: key, spec });

const changePod: Workload["change"] = (api, { namespace, name }, message) =>
  merge(api, `${podPath(namespace, name)}/status`, { status: { message } });

const pools: Omit<Workload, "create" | "change"> = {
  kinds: [Pool],
  collection: poolPath,
  shown: ({ status }) => status?.seen,
  audit: async (api, namespace) =>
    new Map((await list(api, poolPath(namespace))).map((one) => [one.metadata.name, one.status?.seen])),
};

/** Each Pool owns this many Pods. The one that changes has the Pool's name. */
export function ownedPods(count: number): Workload {
  return {
    ...pools,
    async create(api, key, text) {
      const { uid } = (JSON.parse(await createPool(api, key, {})) as Stored).metadata;
      const owner = { ...typeOf(Pool), name: key.name, uid, controller: true };
      const names = Array.from({ length: count }, (_, i) => (i === 0 ? key.name : `${key.name}-${i}`));
      await inParallel(names, LOAD_CONCURRENCY, (name) => createPod(api, { ...key, name }, key.name, owner));
      return changePod(api, key, text);
    },
    change: changePod,
  };
}

/** Each Pool lists Pods by a label, which one Pod has. */
export const labelledPods: Workload = {
  ...pools,
  async create(api, key, text) {
    await Promise.all([createPool(api, key, { app: key.name }), createPod(api, key, key.name)]);
    return changePod(api, key, text);
  },
  change: changePod,
};

/** The Pool's settings are a ConfigMap of this many bytes, all of them new at each change. `readers` Pools read it. */
export function sharedSettings(readers: number, bytes: number): Workload {
  const data = (text: string) => ({ text, bulk: randomBytes(bytes / 2).toString("hex") });
  return {
    ...pools,
    async create(api, key, text) {
      for (let i = 0; i < readers; i++)
        await createPool(api, { ...key, name: i === 0 ? key.name : `${key.name}-${i}` }, { settings: key.name });
      return post(api, configMapPath(key.namespace), { metadata: key, data: data(text) });
    },
    change: (api, { namespace, name }, text) => merge(api, configMapPath(namespace, name), { data: data(text) }),
  };
}
