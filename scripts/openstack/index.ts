import { isInstalled, startReal } from "./real.ts";
import { startStandIn } from "./stand-in.ts";

export interface OpenStack {
  /** Whether this is Keystone and Neutron, and not the stand-in. */
  real: boolean;
  /** Keystone's origin, then Neutron's. */
  origins: string[];
  /** Has the clouds `openstack` (a member of the project demo) and `openstack-admin`. */
  cloudsYaml: string;
  stop(): Promise<void>;
}

/**
 * Starts an empty OpenStack on free loopback ports: the real one where `scripts/local-openstack.sh install` has run,
 * else a stand-in. `OUTRIGGER_OPENSTACK=real` or `stand-in` insists on one.
 */
export async function startOpenStack(insist = process.env.OUTRIGGER_OPENSTACK): Promise<OpenStack> {
  const choice = insist || ((await isInstalled()) ? "real" : "stand-in");
  if (choice === "stand-in") return startStandIn();
  if (choice !== "real") throw new Error(`OUTRIGGER_OPENSTACK must be "real" or "stand-in", not "${choice}"`);
  return startReal();
}
