import * as z from "zod";
import { defineKind, type ObjectOf, schemas } from "../../index.ts";
import {
  API,
  commonFilter,
  commonResource,
  commonStatus,
  crdOf,
  immutable,
  int32,
  list,
  objectName,
  reported,
  set,
  specOf,
  statusOf,
  text,
} from "./schemas.ts";

// Left to the API server: JavaScript's backtracking engine can take exponential time over this pattern.
const DNS_DOMAIN = "^[A-Za-z0-9]{1,63}(.[A-Za-z0-9-]{1,63})*(.[A-Za-z]{2,63})*.?$";

export const Network = defineKind({
  ...API,
  kind: "Network",
  crd: crdOf("A network in OpenStack Neutron."),
  spec: specOf(
    z
      .object({
        ...commonResource,
        adminStateUp: z.boolean(),
        shared: z.boolean(),
        external: z.boolean(),
        portSecurityEnabled: z.boolean(),
        mtu: int32().min(68).max(9216),
        dnsDomain: immutable("dnsDomain", text(255).meta({ pattern: DNS_DOMAIN })),
        availabilityZoneHints: immutable("availabilityZoneHints", set(text(255), 64)),
      })
      .partial(),
    z.object({ ...commonFilter, external: z.boolean() }).partial(),
  ),
  status: statusOf(
    z
      .object({
        ...commonStatus,
        status: reported(),
        adminStateUp: z.boolean(),
        shared: z.boolean(),
        external: z.boolean(),
        portSecurityEnabled: z.boolean(),
        mtu: int32(),
        dnsDomain: reported(),
        availabilityZoneHints: list(reported(), 64),
        subnets: list(reported(), 256),
        provider: z.object({ networkType: reported(), physicalNetwork: reported(), segmentationID: int32() }).partial(),
      })
      .partial(),
  ),
});
export type Network = ObjectOf<typeof Network>;

const address = () => text(45);
const cidr = () => text(49).meta({ format: "cidr" });
const ipVersion = () => z.int32().meta({ format: "int32", enum: [4, 6] });
const ipv6Mode = () => z.enum(["slaac", "dhcpv6-stateful", "dhcpv6-stateless"]);
const ipv6 = () => z.object({ addressMode: ipv6Mode(), raMode: ipv6Mode() }).partial().meta({ minProperties: 1 });

export const Subnet = defineKind({
  ...API,
  kind: "Subnet",
  crd: crdOf("A subnet in OpenStack Neutron."),
  spec: specOf(
    z
      .object({
        ...commonResource,
        routerRef: immutable("routerRef", objectName().describe("A Router to attach the subnet to.")),
        allocationPools: list(z.object({ start: address(), end: address() }), 32),
        gateway: z.object({ type: z.enum(["None", "Automatic", "IP"]), ip: address().optional() }),
        enableDHCP: z.boolean(),
        dnsNameservers: set(address(), 16),
        dnsPublishFixedIP: immutable("dnsPublishFixedIP", z.boolean()),
        hostRoutes: list(z.object({ destination: cidr(), nextHop: address() }), 256),
        ipv6: immutable("ipv6", ipv6()),
      })
      .partial()
      .extend({
        networkRef: immutable("networkRef", objectName().describe("The Network that holds the subnet.")),
        ipVersion: immutable("ipVersion", ipVersion()),
        cidr: immutable("cidr", cidr()),
      }),
    z
      .object({
        ...commonFilter,
        networkRef: objectName(),
        ipVersion: ipVersion(),
        cidr: cidr(),
        gatewayIP: address(),
        ipv6: ipv6(),
      })
      .partial(),
  ),
  status: statusOf(
    z
      .object({
        ...commonStatus,
        networkID: reported(),
        subnetPoolID: reported(),
        ipVersion: int32(),
        cidr: reported(),
        gatewayIP: reported(),
        allocationPools: list(z.object({ start: reported(), end: reported() }).partial(), 32),
        enableDHCP: z.boolean(),
        dnsNameservers: list(reported(), 16),
        dnsPublishFixedIP: z.boolean(),
        hostRoutes: list(z.object({ destination: reported(), nextHop: reported() }).partial(), 256),
        ipv6AddressMode: reported(),
        ipv6RAMode: reported(),
      })
      .partial(),
  ),
});
export type Subnet = ObjectOf<typeof Subnet>;

// Upstream's controllers serve the next three kinds, if they are installed. Only the fields used here are declared.
const availability = z.object({ id: z.string(), conditions: schemas.conditions() }).partial();

export const Project = defineKind({ ...API, kind: "Project", status: availability });
export const Router = defineKind({ ...API, kind: "Router", status: availability });
export const RouterInterface = defineKind({
  ...API,
  kind: "RouterInterface",
  spec: z.object({ type: z.string(), routerRef: z.string(), subnetRef: z.string() }).partial().optional(),
});
