import * as z from "zod";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import {
  atMost,
  filterProject,
  ifChanged,
  neutronFields,
  neutronQuery,
  nonEmpty,
  project,
  projectOf,
  renaming,
  reportNeutron,
  reportRevision,
  updateTags,
} from "../../binding/fields.ts";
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

export const networks: AnyLifecycleOptions = bind({
  kind: Network,
  service: "network",
  singular: "network",
  schema: NeutronNetwork,
  references: [project],
  filterReferences: [filterProject],
  identity: (wanted) => ({ name: wanted.name, project_id: projectOf(wanted) }),
  query: (filter, referents) => ({ ...neutronQuery(filter, referents), "router:external": filter.external }),

  create: (wanted) => ({
    ...neutronFields(wanted),
    admin_state_up: wanted.spec.adminStateUp,
    shared: wanted.spec.shared,
    "router:external": wanted.spec.external,
    port_security_enabled: wanted.spec.portSecurityEnabled,
    mtu: wanted.spec.mtu,
    dns_domain: wanted.spec.dnsDomain,
    availability_zone_hints: nonEmpty(wanted.spec.availabilityZoneHints),
  }),

  changes: (network, wanted) => ({
    ...renaming(network, wanted),
    admin_state_up: ifChanged(wanted.spec.adminStateUp ?? true, network.admin_state_up),
    shared: ifChanged(wanted.spec.shared ?? false, network.shared),
    "router:external": ifChanged(wanted.spec.external, network["router:external"]),
    port_security_enabled: ifChanged(wanted.spec.portSecurityEnabled, network.port_security_enabled),
    mtu: ifChanged(wanted.spec.mtu, network.mtu),
  }),
  updaters: [updateTags],

  available: (network) => network.status === "ACTIVE",
  status: (network) => ({
    ...reportNeutron(network),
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
