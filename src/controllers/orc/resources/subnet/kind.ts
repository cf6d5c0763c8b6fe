import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  address,
  cidr,
  flag,
  immutable,
  int32,
  ipVersion,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  orcKind,
  reference,
  reported,
  revisionStatus,
  set,
  some,
} from "../../binding/schemas.ts";

const ipv6Mode = z.enum(["slaac", "dhcpv6-stateful", "dhcpv6-stateless"]);
const ipv6 = some({ addressMode: ipv6Mode, raMode: ipv6Mode }).meta({ minProperties: 1 });

export const Subnet = orcKind({
  kind: "Subnet",
  about: "A subnet in OpenStack Neutron.",
  resource: some({
    ...neutronSpec,
    routerRef: reference("routerRef", "A Router to attach the subnet to."),
    allocationPools: list(z.object({ start: address, end: address }), 32),
    gateway: z.object({ type: z.enum(["None", "Automatic", "IP"]), ip: address.optional() }),
    enableDHCP: flag,
    dnsNameservers: set(address, 16),
    dnsPublishFixedIP: immutable("dnsPublishFixedIP", flag),
    hostRoutes: list(z.object({ destination: cidr, nextHop: address }), 256),
    ipv6: immutable("ipv6", ipv6),
  }).extend({
    networkRef: reference("networkRef", "The Network that holds the subnet."),
    ipVersion: immutable("ipVersion", ipVersion),
    cidr: immutable("cidr", cidr),
  }),
  filter: some({ ...neutronFilter, networkRef: objectName, ipVersion, cidr, gatewayIP: address, ipv6 }),
  status: {
    ...neutronStatus,
    ...revisionStatus,
    networkID: reported,
    subnetPoolID: reported,
    ipVersion: int32,
    cidr: reported,
    gatewayIP: reported,
    allocationPools: list(some({ start: reported, end: reported }), 32),
    enableDHCP: flag,
    dnsNameservers: list(reported, 16),
    dnsPublishFixedIP: flag,
    hostRoutes: list(some({ destination: reported, nextHop: reported }), 256),
    ipv6AddressMode: reported,
    ipv6RAMode: reported,
  },
});
export type Subnet = ObjectOf<typeof Subnet>;
