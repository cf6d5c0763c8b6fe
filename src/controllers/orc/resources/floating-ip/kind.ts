import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  address,
  crdOf,
  immutable,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  reference,
  reported,
  revisionStatus,
  ruled,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

const { name: _specName, ...namelessSpec } = neutronSpec;
const { name: _filterName, ...namelessFilter } = neutronFilter;
const { name: _statusName, ...namelessStatus } = neutronStatus;

export const FloatingIP = defineKind({
  ...API,
  kind: "FloatingIP",
  crd: crdOf("A floating IP address in OpenStack Neutron.", {
    ID: ".status.id",
    Address: ".status.resource.floatingIP",
  }),
  spec: specOf(
    ruled(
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
    some({
      ...namelessFilter,
      floatingIP: address,
      floatingNetworkRef: objectName,
      portRef: objectName,
      status: reported,
    }),
  ),
  status: statusOf({
    ...namelessStatus,
    ...revisionStatus,
    status: reported,
    floatingIP: reported,
    floatingNetworkID: reported,
    fixedIP: reported,
    portID: reported,
    routerID: reported,
    tenantID: reported,
  }),
});
export type FloatingIP = ObjectOf<typeof FloatingIP>;
