import * as z from "zod";
import { TerminalError } from "../../../../index.ts";
import { Secret } from "../../../../kinds.ts";
import type { Actuator, AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { commonOptions, type OpenStackLifecycle, type OpenStackPass } from "../../binding/bind.ts";
import { Router, resolve, Subnet, unlessUnknown, uses } from "../../binding/references.ts";
import { many, NeutronResource, text } from "../../openstack/answers.ts";
import { expectStatus } from "../../openstack/api.ts";
import { collectionOf } from "../../openstack/collection.ts";
import { connectWith } from "../../openstack/connect.ts";
import { awaitingCreate, notingCreate } from "../../openstack/unanswered.ts";
import { RouterInterface } from "./kind.ts";

const RouterPort = z.object({
  id: z.string().min(1),
  status: text,
  device_id: text,
  device_owner: text,
  fixed_ips: many(z.object({ subnet_id: text })),
});
type RouterPort = z.output<typeof RouterPort>;

/** A router also has ports for its gateway, for SNAT and for its replicas' heartbeats. */
const INTERFACE_OWNERS = [
  "network:router_interface",
  "network:router_interface_distributed",
  "network:ha_router_replicated_interface",
];

const router = { ...uses(Router, "routerRef"), field: "spec.routerRef" };
const subnet = { ...uses(Subnet, "subnetRef"), field: "spec.subnetRef" };

const NOTHING_TO_DELETE: Actuator<RouterPort> = {
  get: async () => undefined,
  listForAdoption: async () => [],
  create: () => Promise.reject(new Error("the router or the subnet has no id")),
  delete: async () => {},
};

/** The resource is the router's port on the subnet. */
export const routerInterfaces: AnyLifecycleOptions = {
  ...commonOptions(RouterInterface),
  dependencies: [router, subnet],
  reads: [Secret],
  id: (port) => port.id,
  status: () => undefined,
  available: (port) => port.status === "ACTIVE",
  // ORC lets two objects describe one interface, and its tests expect the same two conditions on both.
  adoptsQuietly: true,
  connect: actuatorOf,
} satisfies OpenStackLifecycle<RouterInterface, RouterPort>;

async function actuatorOf(pass: OpenStackPass<RouterInterface>): Promise<Actuator<RouterPort>> {
  const { object, context } = pass;
  const { routerRef, subnetRef } = object.spec;
  if (!subnetRef) throw new TerminalError("spec.subnetRef is required");
  const referents = await resolve(pass, [router, subnet]);
  const routerId = unlessUnknown(() => referents.id(Router, routerRef));
  const subnetId = unlessUnknown(() => referents.id(Subnet, subnetRef));
  // Only deletion gets here without an id. The router or subnet has then vanished from Neutron, and the port with it,
  // or the Subnet that owned this interface has been detached, and its port stays too.
  if (!routerId || !subnetId) return NOTHING_TO_DELETE;

  // The Router guards this Secret, and the interface guards the Router.
  const { secretName = "", cloudName = "" } = referents.get(Router, routerRef)?.spec?.cloudCredentialsRef ?? {};
  const secret = await context.client.get(Secret, secretName);
  if (!secret) throw pass.waiting(`Waiting for Secret/${secretName} to be created`);
  const api = await connectWith(context, secret, cloudName, "network");
  const ports = collectionOf(api, { singular: "port", schema: RouterPort });
  const routers = collectionOf(api, { singular: "router", schema: NeutronResource });

  // One port can serve several IPv6 subnets, so it may outlive this interface.
  const isOurs = (port: RouterPort): boolean =>
    port.device_id === routerId &&
    INTERFACE_OWNERS.includes(port.device_owner) &&
    port.fixed_ips.some(({ subnet_id }) => subnet_id === subnetId);
  async function* listOurs(): AsyncIterable<RouterPort> {
    for await (const port of ports.list({ device_id: routerId })) if (isOurs(port)) yield port;
  }
  const change = (action: string) => routers.act({ id: routerId }, action, { subnet_id: subnetId });

  return {
    async get(portId) {
      const port = await ports.get(portId);
      return port && isOurs(port) ? port : undefined;
    },
    listForAdoption: () => awaitingCreate(context, listOurs()),
    create: () =>
      notingCreate(context, async () => {
        const { port_id } = expectStatus(await change("add_router_interface"), 200).read(
          z.object({ port_id: z.string() }),
        );
        return RouterPort.parse({ id: port_id });
      }),
    delete: async () => expectStatus(await change("remove_router_interface"), 200, 404),
    // The answer to a create has only the port's id, so its status is read at once, not after the usual wait.
    updaters: [async (port) => port.status === ""],
  };
}
