import * as gardener from "../../src/controllers/gardener-migration/index.ts";
import * as kubevirt from "../../src/controllers/kubevirt-migration/index.ts";
import * as orc from "../../src/controllers/orc/index.ts";
import * as redkey from "../../src/controllers/redkey/index.ts";
import * as xset from "../../src/controllers/xset/index.ts";
import { type Client, findCondition, type Kind } from "../../src/index.ts";

export const KINDS: readonly Kind[] = [
  ...kubevirt.kinds,
  ...gardener.kinds,
  ...redkey.kinds,
  ...orc.allKinds,
  ...xset.kinds,
];

const status = { subresource: "status" };

/** For each sample: plays the part of any agent that is missing here, and describes the result once it has converged. */
export const SAMPLES: Record<string, (client: Client) => Promise<string | false | undefined>> = {
  async KubeVirt(client) {
    const Child = kubevirt.VirtualMachineStorageMigrationPlan;
    const children = await client.list(Child);
    for (const child of children) {
      if (!child.status) await client.patch(Child, child, { status: { completedOutOf: "1/1" } }, status);
    }
    const key = { namespace: "migrations", name: "move-disks" };
    const items =
      (await client.get(kubevirt.MultiNamespaceVirtualMachineStorageMigrationPlan, key))?.status?.namespaces ?? [];
    return (
      items.filter(({ completedOutOf }) => completedOutOf).length === 2 &&
      `plan move-disks made ${children.map(({ metadata }) => metadata.name).join(" and ")}, and gathered ${items.map((item) => `${item.name} ${item.completedOutOf}`).join(", ")}`
    );
  },

  async Gardener(client) {
    const shoot = await client.get(gardener.Shoot, { namespace: "garden-demo", name: "shop" });
    const constraint = findCondition(shoot?.status?.constraints, "ReadyForMigration");
    return constraint?.status === "True" && `Shoot shop has ReadyForMigration=True (${constraint.reason})`;
  },

  async Redkey(client) {
    const namespace = "redkey-demo";
    const config = await client.get(redkey.RedkeyConfig, { namespace, name: "cache-1" });
    const cluster = await client.get(redkey.Redkey, { namespace, name: "cache" });
    return (
      config &&
      cluster?.status?.phase === "Configuring" &&
      `Redkey cache has its Robin and ${config.metadata.name}, and is ${cluster.status.phase} until Robin reports (see samples/redkey.yaml)`
    );
  },

  async ORC(client) {
    const address = await client.get(orc.FloatingIP, { namespace: "orc-sample", name: "app-address" });
    const { resource, conditions } = address?.status ?? {};
    const settled = findCondition(conditions, "Progressing")?.reason === "Success";
    return (
      settled && `FloatingIP app-address is ${resource?.floatingIP}, routed to ${resource?.fixedIP} in network app-net`
    );
  },

  async XSet(client) {
    const set = await client.get(xset.CollaSet, { namespace: "xset-demo", name: "web" });
    return set?.status?.availableReplicas === 3 && `CollaSet web has 3 available Pods at ${set.status.updatedRevision}`;
  },
};
