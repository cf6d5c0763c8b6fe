import {
  VirtualMachineStorageMigrationPlan as Child,
  MultiNamespaceVirtualMachineStorageMigrationPlan as Parent,
} from "../../../src/controllers/kubevirt-migration/index.ts";
import { Namespace } from "../../../src/kinds.ts";

export { Child, Parent };

export const UID = "migration.kubevirt.io/multi-namespace-storage-mig-plan-uid";
export const NAME = "migration.kubevirt.io/multi-namespace-storage-mig-plan-name";
export const NAMESPACE = "migration.kubevirt.io/multi-namespace-storage-mig-plan-namespace";
export const STATUS = { subresource: "status" };
export const HOME = "home";

export const entry = (name, fields = {}) => ({ name, virtualMachines: [], ...fields });
export const machine = (name) => ({ name, targetMigrationPVCs: [{ volumeName: "root", destinationPVC: {} }] });

/** Makes the namespaces that the tests share: one for the parents, and `a` and `b` for their children. */
export async function plansIn({ client }) {
  let serial = 0;
  const createNamespace = (name) => client.create(Namespace, { metadata: { name } });
  await Promise.all([HOME, "a", "b"].map(createNamespace));

  /** Handles on a parent of one test's own, which `create` brings into being. */
  function plan(name = `plan${++serial}`, namespace = HOME) {
    const key = { namespace, name };
    const childKey = (namespace) => ({ namespace, name: `${name}-${namespace}` });
    const self = {
      key,
      childKey,
      async create(namespaces, spec = {}) {
        const entries = namespaces.map((each) => (typeof each === "string" ? entry(each) : each));
        await client.create(Parent, { metadata: key, spec: { namespaces: entries, ...spec } });
        return self;
      },
      get: () => client.get(Parent, key),
      status: async () => (await self.get()).status,
      message: async () => (await self.status())?.conditions?.find(({ type }) => type === "InvalidNamespace")?.message,
      patch: (patch, options) => client.patch(Parent, key, patch, options),
      child: (namespace) => client.get(Child, childKey(namespace)),
      plant: (namespace, metadata = {}) =>
        client.create(Child, { metadata: { ...childKey(namespace), ...metadata }, spec: { virtualMachines: [] } }),
      report: (namespace, status) => client.patch(Child, childKey(namespace), { status }, STATUS),
    };
    return self;
  }

  return { plan, createNamespace };
}
