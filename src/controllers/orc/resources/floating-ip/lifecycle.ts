import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import type { Wanted } from "../../binding/bind.ts";
import { nonEmpty } from "../../binding/fields.ts";
import { bindNeutron, projectOf, reportRevision } from "../../binding/neutron.ts";
import { filtersBy, Network, Port, type Referents, Subnet, UnknownId, uses } from "../../binding/references.ts";
import { NeutronResource, text } from "../../openstack/answers.ts";
import { FloatingIP } from "./kind.ts";

type Resolved = Wanted<NonNullable<FloatingIP["spec"]["resource"]>> & Referents;

/** A floating IP has no name, so that field is left out of every request and of the status. */
export const floatingIPs: AnyLifecycleOptions = bindNeutron({
  kind: FloatingIP,
  singular: "floatingip",
  schema: NeutronResource.extend({
    status: text,
    floating_ip_address: text,
    floating_network_id: text,
    fixed_ip_address: text,
    port_id: text,
    router_id: text,
    tenant_id: text,
  }),
  references: [uses(Network, "floatingNetworkRef"), uses(Subnet, "floatingSubnetRef"), uses(Port, "portRef")],
  filterReferences: [filtersBy(Network, "floatingNetworkRef"), filtersBy(Port, "portRef")],

  identity: (wanted) =>
    wanted.spec.floatingIP
      ? {
          floating_ip_address: wanted.spec.floatingIP,
          floating_network_id: networkOf(wanted),
          project_id: projectOf(wanted),
        }
      : { description: markOf(wanted) },

  query: (filter, { id }) => ({
    floating_ip_address: filter.floatingIP,
    floating_network_id: id(Network, filter.floatingNetworkRef),
    port_id: id(Port, filter.portRef),
    status: nonEmpty(filter.status),
  }),

  create(wanted) {
    const { spec, id } = wanted;
    return {
      name: undefined,
      description: spec.floatingIP ? spec.description : markOf(wanted),
      floating_network_id: networkOf(wanted),
      subnet_id: id(Subnet, spec.floatingSubnetRef),
      floating_ip_address: spec.floatingIP,
      port_id: id(Port, spec.portRef),
      fixed_ip_address: spec.fixedIP,
    };
  },

  changes: () => ({ name: undefined }),

  // An address is DOWN until it leads to a port that is up.
  available: (address) => address.status === "ACTIVE" || address.status === "DOWN",
  status: (address) => ({
    ...reportRevision(address),
    name: undefined,
    status: address.status,
    floatingIP: address.floating_ip_address,
    floatingNetworkID: address.floating_network_id,
    fixedIP: address.fixed_ip_address,
    portID: address.port_id,
    routerID: address.router_id,
    tenantID: address.tenant_id,
  }),
});

/**
 * A floating IP has no name, so one whose address Neutron picks could not be found again after a lost answer. It is
 * created with this description, which the spec's replaces once the id is recorded.
 */
function markOf({ uid }: Resolved): string {
  return `Being created for the FloatingIP with uid ${uid}`;
}

function networkOf({ spec, id, get }: Resolved): string {
  const networkId =
    id(Network, spec.floatingNetworkRef) ?? get(Subnet, spec.floatingSubnetRef)?.status?.resource?.networkID;
  if (!networkId) throw new UnknownId(`Subnet/${spec.floatingSubnetRef} does not report its network`);
  return networkId;
}
