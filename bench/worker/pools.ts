import { createOperator, defineController } from "../../src/index.ts";
import { ConfigMap, Pod } from "../../src/kinds.ts";
import { Pool } from "../pool.ts";
import { metered } from "./meter.ts";

const pools = defineController({
  name: "pools",
  for: Pool,
  owns: [Pod],
  reads: [Pod, ConfigMap],
  async reconcile(pool, { client }) {
    const { settings, app } = pool.spec;
    if (settings) {
      await client.applyStatus(pool, { seen: (await client.get(ConfigMap, settings))?.data?.text });
      return;
    }
    const pods = await client.list(Pod, app ? { labels: { app } } : { owner: pool });
    await client.applyStatus(pool, { seen: pods.find(({ status }) => status?.message)?.status?.message });
  },
});

const worker = metered(createOperator({ controllers: [pools] }));
export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
export default worker.handler;
