import * as z from "zod";
import { deepEqual, watch } from "../../../../index.ts";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { ifChanged, nonEmpty, sameSet } from "../../binding/fields.ts";
import { bindNeutron } from "../../binding/neutron.ts";
import { filtersBy, Network, Project, Router, RouterInterface, uses } from "../../binding/references.ts";
import { canonical } from "../../openstack/addresses.ts";
import { count, flag, many, NeutronResource, text, texts } from "../../openstack/answers.ts";
import { Subnet } from "./kind.ts";
import { deleteRouterInterface, updateRouterInterface } from "./router-interface.ts";

type Spec = NonNullable<Subnet["spec"]["resource"]>;

export const subnets: AnyLifecycleOptions = bindNeutron({
  kind: Subnet,
  singular: "subnet",
  schema: NeutronResource.extend({
    network_id: text,
    cidr: text,
    ip_version: count,
    gateway_ip: text,
    enable_dhcp: flag,
    dns_publish_fixed_ip: flag,
    dns_nameservers: texts,
    allocation_pools: many(z.object({ start: z.string(), end: z.string() })),
    host_routes: many(z.object({ destination: z.string(), nexthop: z.string() })),
    ipv6_address_mode: text,
    ipv6_ra_mode: text,
  }),
  references: [uses(Network, "networkRef"), uses(Router, "routerRef")],
  filterReferences: [filtersBy(Network, "networkRef")],
  reads: [watch(RouterInterface, { optional: true })],
  rbac: [{ kind: RouterInterface, verbs: ["create", "delete"] }],

  identity: ({ name, spec, id }) => ({
    name,
    network_id: id(Network, spec.networkRef),
    project_id: id(Project, spec.projectRef),
    cidr: spec.cidr,
    ip_version: spec.ipVersion,
  }),

  query: (filter, { id }) => ({
    network_id: id(Network, filter.networkRef),
    ip_version: filter.ipVersion,
    cidr: filter.cidr,
    gateway_ip: filter.gatewayIP && canonical(filter.gatewayIP),
    ipv6_address_mode: filter.ipv6?.addressMode,
    ipv6_ra_mode: filter.ipv6?.raMode,
  }),

  create: ({ spec, id }) => ({
    network_id: id(Network, spec.networkRef),
    cidr: spec.cidr,
    ip_version: spec.ipVersion,
    gateway_ip: gatewayOf(spec),
    allocation_pools: nonEmpty(spec.allocationPools),
    host_routes: nonEmpty(routesOf(spec)),
    enable_dhcp: spec.enableDHCP,
    dns_nameservers: nonEmpty(spec.dnsNameservers),
    dns_publish_fixed_ip: spec.dnsPublishFixedIP,
    ipv6_address_mode: spec.ipv6?.addressMode,
    ipv6_ra_mode: spec.ipv6?.raMode,
  }),

  changes: (subnet, { spec }) => ({
    enable_dhcp: ifChanged(spec.enableDHCP ?? true, subnet.enable_dhcp),
    gateway_ip: ifChanged(gatewayOf(spec), subnet.gateway_ip, (a, b) => canonical(a ?? "") === canonical(b ?? "")),
    allocation_pools: ifChanged(nonEmpty(spec.allocationPools), subnet.allocation_pools, (a, b) =>
      sameSet(a.map(pool), b.map(pool)),
    ),
    host_routes: ifChanged(routesOf(spec), subnet.host_routes, (a, b) => sameSet(a.map(route), b.map(route))),
    dns_nameservers: ifChanged(spec.dnsNameservers ?? [], subnet.dns_nameservers, (a, b) =>
      deepEqual(a.map(canonical), b.map(canonical)),
    ),
  }),
  updaters: [(_, { pass }) => updateRouterInterface(pass)],
  beforeDelete: (_, { pass }) => deleteRouterInterface(pass),

  status: (subnet) => ({
    revisionNumber: subnet.revision_number ?? 0,
    networkID: subnet.network_id,
    cidr: subnet.cidr,
    ipVersion: subnet.ip_version,
    gatewayIP: subnet.gateway_ip,
    enableDHCP: subnet.enable_dhcp,
    dnsPublishFixedIP: subnet.dns_publish_fixed_ip,
    dnsNameservers: nonEmpty(subnet.dns_nameservers),
    allocationPools: nonEmpty(subnet.allocation_pools),
    hostRoutes: nonEmpty(subnet.host_routes.map(({ destination, nexthop }) => ({ destination, nextHop: nexthop }))),
    ipv6AddressMode: nonEmpty(subnet.ipv6_address_mode),
    ipv6RAMode: nonEmpty(subnet.ipv6_ra_mode),
  }),
});

/** `null` asks for no gateway, and `undefined` leaves the choice to Neutron. */
function gatewayOf({ gateway }: Spec): string | null | undefined {
  return { None: null, IP: gateway?.ip, Automatic: undefined }[gateway?.type ?? "Automatic"];
}

function routesOf({ hostRoutes = [] }: Spec): { destination: string; nexthop: string }[] {
  return hostRoutes.map(({ destination, nextHop }) => ({ destination, nexthop: nextHop }));
}

function pool({ start, end }: { start: string; end: string }): string {
  return `${canonical(start)}-${canonical(end)}`;
}

function route({ destination, nexthop }: { destination: string; nexthop: string }): string {
  return `${canonical(destination)} via ${canonical(nexthop)}`;
}
