import { deepEqual, type KubeObject } from "../../../../index.ts";
import type { Pass } from "../../../../lifecycle/contract.ts";
import { RouterInterface } from "../../binding/references.ts";
import type { Subnet } from "./kind.ts";

const nameFor = ({ metadata }: Subnet): string => `${metadata.name}-subnet`;

/** Somebody may have given that name to a RouterInterface of their own. */
const isMadeBy = ({ metadata }: KubeObject, subnet: Subnet): boolean =>
  metadata.ownerReferences?.some(({ uid }) => uid === subnet.metadata.uid) ?? false;

/** Keeps the RouterInterface that `routerRef` asks for. Another controller acts on it, so Neutron is not changed. */
export async function updateRouterInterface({ object, context: { client }, waiting }: Pass<Subnet>): Promise<false> {
  const name = nameFor(object);
  const routerRef = object.spec.resource?.routerRef;
  const spec = routerRef ? { type: "Subnet", routerRef, subnetRef: object.metadata.name } : undefined;
  const existing = await client.get(RouterInterface, name);

  if (existing && !(spec && deepEqual({ ...existing.spec, ...spec }, existing.spec))) {
    if (!isMadeBy(existing, object)) {
      if (!spec) return false;
      throw waiting(`Waiting for routerinterface/${name}, which this Subnet did not create, to be deleted`);
    }
    if (!existing.metadata.deletionTimestamp) await client.delete(RouterInterface, existing);
    throw waiting(`Waiting for routerinterface/${name} to be deleted`);
  }
  if (!existing && spec) {
    await client.create(RouterInterface, { metadata: { name }, spec }, { owner: object });
    throw waiting(`Waiting for routerinterface/${name} to be ready`);
  }
  return false;
}

/** Returns only once the RouterInterface is gone: Neutron will not delete a subnet that has a router's port. */
export async function deleteRouterInterface({ object, context: { client }, waiting }: Pass<Subnet>): Promise<void> {
  const name = nameFor(object);
  const existing = await client.get(RouterInterface, name);
  if (!existing || !isMadeBy(existing, object)) return;
  if (!existing.metadata.deletionTimestamp) await client.delete(RouterInterface, existing);
  throw waiting(`Waiting for RouterInterface/${name} to be deleted`);
}
