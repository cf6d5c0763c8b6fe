import * as z from "zod";
import { deepEqual, type ObjectOf, watch } from "../../index.ts";
import {
  commonQuery,
  commonStatus,
  filterProject,
  ifChanged,
  nonEmpty,
  project,
  resourceName,
  sameSet,
  updateAttributes,
  updateTags,
} from "./common.ts";
import { Network, Project, Router, RouterInterface, Subnet } from "./kinds.ts";
import type { Actuator, Dependency } from "./lifecycle/contract.ts";
import { defineLifecycle } from "./lifecycle/controller.ts";
import { isAvailable } from "./lifecycle/status.ts";
import { canonical } from "./openstack/addresses.ts";
import { connectNeutron, credentials, type OpenStackPass, settings, store } from "./openstack/connect.ts";
import { NeutronResource } from "./openstack/neutron.ts";
import { deleteRouterInterface, updateRouterInterface } from "./router-interface.ts";

const NeutronSubnet = NeutronResource.extend({
  network_id: z.string().nullish(),
  cidr: z.string().nullish(),
  ip_version: z.number().nullish(),
  gateway_ip: z.string().nullish(),
  enable_dhcp: z.boolean().nullish(),
  dns_publish_fixed_ip: z.boolean().nullish(),
  dns_nameservers: z.array(z.string()).nullish(),
  allocation_pools: z.array(z.object({ start: z.string(), end: z.string() })).nullish(),
  host_routes: z.array(z.object({ destination: z.string(), nexthop: z.string() })).nullish(),
  ipv6_address_mode: z.string().nullish(),
  ipv6_ra_mode: z.string().nullish(),
});
type NeutronSubnet = z.output<typeof NeutronSubnet>;

const network: Dependency<Network> = { kind: Network, field: "spec.resource.networkRef", ready: isAvailable };
const filterNetwork: Dependency<Network> = { ...network, field: "spec.import.filter.networkRef", guarded: false };
const router: Dependency<ObjectOf<typeof Router>> = {
  kind: Router,
  field: "spec.resource.routerRef",
  ready: isAvailable,
  optional: true,
};

export const subnets = defineLifecycle({
  name: "subnet",
  kind: Subnet,
  system: "OpenStack",
  dependencies: [credentials, network, router, project, filterNetwork, filterProject],
  reads: [watch(RouterInterface, { optional: true })],
  rbac: [
    { kind: RouterInterface, verbs: ["create", "delete"] },
    // For blockOwnerDeletion, where the API server enforces owner reference permissions.
    { kind: Subnet, subresource: "finalizers", verbs: ["update"] },
  ],
  settings,
  store,
  connect,
  id: (subnet) => subnet.id,
  status: (subnet) => ({
    ...commonStatus(subnet),
    networkID: subnet.network_id ?? "",
    cidr: subnet.cidr ?? "",
    ipVersion: subnet.ip_version ?? 0,
    gatewayIP: subnet.gateway_ip ?? "",
    enableDHCP: subnet.enable_dhcp ?? false,
    dnsPublishFixedIP: subnet.dns_publish_fixed_ip ?? false,
    dnsNameservers: nonEmpty(subnet.dns_nameservers),
    allocationPools: nonEmpty(subnet.allocation_pools),
    hostRoutes: nonEmpty(subnet.host_routes?.map(({ destination, nexthop }) => ({ destination, nextHop: nexthop }))),
    ipv6AddressMode: nonEmpty(subnet.ipv6_address_mode),
    ipv6RAMode: nonEmpty(subnet.ipv6_ra_mode),
  }),
});

async function connect(pass: OpenStackPass<Subnet>): Promise<Actuator<NeutronSubnet>> {
  const { object, context } = pass;
  const { resource: spec, import: imported } = object.spec;
  const neutron = await connectNeutron(pass, "subnet", NeutronSubnet);

  const pools = nonEmpty(spec?.allocationPools);
  const routes = spec?.hostRoutes?.map(({ destination, nextHop }) => ({ destination, nexthop: nextHop })) ?? [];
  const gateway = { None: null, IP: spec?.gateway?.ip, Automatic: undefined }[spec?.gateway?.type ?? "Automatic"];

  /** In deletion an id is enough: waiting for a target to be ready would strand the object. */
  async function parents(): Promise<{ network_id: string | undefined; project_id: string | undefined }> {
    const { client } = context;
    const [parent, , owner] = object.metadata.deletionTimestamp
      ? [
          spec && (await client.get(Network, spec.networkRef)),
          undefined,
          spec?.projectRef ? await client.get(Project, spec.projectRef) : undefined,
        ]
      : await pass.require(network, router, project);
    return { network_id: parent?.status?.id, project_id: owner?.status?.id };
  }

  return {
    get: neutron.get,

    async *listForAdoption() {
      const ids = await parents();
      if (!spec || !ids.network_id || (spec.projectRef && !ids.project_id)) return;
      yield* neutron.listCreated({ name: resourceName(object), ...ids, cidr: spec.cidr, ip_version: spec.ipVersion });
    },

    async *listForImport() {
      const [parent, owner] = await pass.require(filterNetwork, filterProject);
      const filter = imported?.filter;
      yield* neutron.list({
        ...commonQuery(object),
        network_id: parent?.status?.id,
        project_id: owner?.status?.id,
        ip_version: filter?.ipVersion,
        cidr: filter?.cidr,
        gateway_ip: filter?.gatewayIP && canonical(filter.gatewayIP),
        ipv6_address_mode: filter?.ipv6?.addressMode,
        ipv6_ra_mode: filter?.ipv6?.raMode,
      });
    },

    create: async () =>
      neutron.create({
        name: resourceName(object),
        description: spec?.description,
        ...(await parents()),
        cidr: spec?.cidr,
        ip_version: spec?.ipVersion,
        gateway_ip: gateway,
        allocation_pools: pools,
        host_routes: routes,
        enable_dhcp: spec?.enableDHCP,
        dns_nameservers: spec?.dnsNameservers,
        dns_publish_fixed_ip: spec?.dnsPublishFixedIP,
        ipv6_address_mode: spec?.ipv6?.addressMode,
        ipv6_ra_mode: spec?.ipv6?.raMode,
      }),

    async delete(subnet) {
      await deleteRouterInterface(pass);
      await neutron.delete(subnet);
    },

    updaters: [
      updateAttributes(neutron, object, (subnet) => ({
        enable_dhcp: ifChanged(spec?.enableDHCP ?? true, subnet.enable_dhcp ?? false),
        gateway_ip: ifChanged(gateway, subnet.gateway_ip ?? null, (a, b) => canonical(a ?? "") === canonical(b ?? "")),
        allocation_pools: ifChanged(pools, subnet.allocation_pools ?? [], (a, b) => sameSet(a.map(pool), b.map(pool))),
        host_routes: ifChanged(routes, subnet.host_routes ?? [], (a, b) => sameSet(a.map(route), b.map(route))),
        dns_nameservers: ifChanged(spec?.dnsNameservers ?? [], subnet.dns_nameservers ?? [], (a, b) =>
          deepEqual(a.map(canonical), b.map(canonical)),
        ),
      })),
      () => updateRouterInterface(pass),
      updateTags(neutron, object),
    ],
  };
}

function pool({ start, end }: { start: string; end: string }): string {
  return `${canonical(start)}-${canonical(end)}`;
}

function route({ destination, nexthop }: { destination: string; nexthop: string }): string {
  return `${canonical(destination)} via ${canonical(nexthop)}`;
}
