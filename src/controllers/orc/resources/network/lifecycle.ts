import * as z from "zod";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { atMost, ifChanged, nonEmpty } from "../../binding/fields.ts";
import { bindNeutron, projectOf, reportRevision } from "../../binding/neutron.ts";
import { count, flag, NeutronResource, text, texts } from "../../openstack/answers.ts";
import { Network } from "./kind.ts";

const NeutronNetwork = NeutronResource.extend({
  status: text,
  admin_state_up: flag,
  shared: flag,
  "router:external": flag,
  port_security_enabled: flag,
  mtu: count,
  dns_domain: text,
  subnets: texts,
  availability_zone_hints: texts,
  "provider:network_type": text,
  "provider:physical_network": text,
  "provider:segmentation_id": z.union([z.number(), z.string()]).nullish(),
});

export const networks: AnyLifecycleOptions = bindNeutron({
  kind: Network,
  singular: "network",
  schema: NeutronNetwork,
  identity: (wanted) => ({ name: wanted.name, project_id: projectOf(wanted) }),
  query: (filter) => ({ "router:external": filter.external }),

  create: ({ spec }) => ({
    admin_state_up: spec.adminStateUp,
    shared: spec.shared,
    "router:external": spec.external,
    port_security_enabled: spec.portSecurityEnabled,
    mtu: spec.mtu,
    dns_domain: spec.dnsDomain,
    availability_zone_hints: nonEmpty(spec.availabilityZoneHints),
  }),

  changes: (network, { spec }) => ({
    admin_state_up: ifChanged(spec.adminStateUp ?? true, network.admin_state_up),
    shared: ifChanged(spec.shared ?? false, network.shared),
    "router:external": ifChanged(spec.external, network["router:external"]),
    port_security_enabled: ifChanged(spec.portSecurityEnabled, network.port_security_enabled),
    mtu: ifChanged(spec.mtu, network.mtu),
  }),

  available: (network) => network.status === "ACTIVE",
  status: (network) => ({
    ...reportRevision(network),
    status: network.status,
    adminStateUp: network.admin_state_up,
    shared: network.shared,
    external: network["router:external"],
    portSecurityEnabled: network.port_security_enabled,
    mtu: network.mtu,
    dnsDomain: nonEmpty(network.dns_domain),
    subnets: atMost(256, network.subnets.toSorted()),
    availabilityZoneHints: nonEmpty(network.availability_zone_hints),
    provider: providerOf(network),
  }),
});

function providerOf(network: z.output<typeof NeutronNetwork>) {
  const networkType = network["provider:network_type"];
  if (!networkType) return undefined;
  const segment = Number.parseInt(String(network["provider:segmentation_id"]), 10);
  return {
    networkType,
    physicalNetwork: network["provider:physical_network"],
    segmentationID: Number.isNaN(segment) ? undefined : segment,
  };
}
