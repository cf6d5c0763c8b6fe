import type { ObjectOf } from "../../../../index.ts";
import {
  address,
  immutable,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  orcKind,
  reference,
  reported,
  revisionStatus,
  ruled,
  some,
} from "../../binding/schemas.ts";

const { name: _specName, ...namelessSpec } = neutronSpec;
const { name: _filterName, ...namelessFilter } = neutronFilter;
const { name: _statusName, ...namelessStatus } = neutronStatus;

export const FloatingIP = orcKind({
  kind: "FloatingIP",
  about: "A floating IP address in OpenStack Neutron.",
  columns: { Address: ".status.resource.floatingIP" },
  resource: ruled(
    some({
      ...namelessSpec,
      floatingNetworkRef: reference("floatingNetworkRef", "The external Network to take the address from."),
      floatingSubnetRef: reference("floatingSubnetRef", "The Subnet to take the address from."),
      floatingIP: immutable("floatingIP", address),
      portRef: reference("portRef", "The Port that the address leads to."),
      fixedIP: immutable("fixedIP", address),
    }),
    {
      "has(self.floatingNetworkRef) != has(self.floatingSubnetRef)":
        "Exactly one of 'floatingNetworkRef' or 'floatingSubnetRef' must be set",
    },
  ),
  filter: some({
    ...namelessFilter,
    floatingIP: address,
    floatingNetworkRef: objectName,
    portRef: objectName,
    status: reported,
  }),
  status: {
    ...namelessStatus,
    ...revisionStatus,
    status: reported,
    floatingIP: reported,
    floatingNetworkID: reported,
    fixedIP: reported,
    portID: reported,
    routerID: reported,
    tenantID: reported,
  },
});
export type FloatingIP = ObjectOf<typeof FloatingIP>;
