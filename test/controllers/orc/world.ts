import { Network, Subnet } from "../../../src/controllers/orc/index.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";
import { startCloud } from "./cloud.ts";
import { createScene } from "./scene.ts";

export { GROUP, SECRET } from "./scene.ts";

export type World = Awaited<ReturnType<typeof startWorld>>;

/** A cloud, and a whole environment whose options `configure` gives. */
export async function startWorld(configure, choice?) {
  const cloud = await startCloud(choice);
  const options = {
    worker: "test/controllers/orc/worker.ts",
    kinds: [Network, Subnet],
    ...(await configure(cloud.proxy)),
  };
  const env = await scenarioEnvironment("orc", options);
  // A wait may be behind the queue of the real Neutron.
  const until = (check) => eventually(check, { timeout: cloud.openstack.real ? 180_000 : undefined });

  return {
    ...cloud,
    env,
    async scene(options?) {
      const s = await createScene(cloud, env, until, options);
      const namespace = s.name;
      return {
        ...s,
        runs: (controller) => env.runs({ controller, namespace }),
        quiet: () => env.settle({ namespace }),
        /** Runs the object's controller, as its timer would. */
        retry: ({ kind }) => env.reconcile(kind.toLowerCase(), s.key()),
      };
    },
    async stop() {
      await env.stop();
      await cloud.stop();
    },
  };
}
