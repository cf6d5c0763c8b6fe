import type { ObjectOf } from "../../../../index.ts";
import {
  flag,
  immutable,
  int32,
  ipVersion,
  neutronSpec,
  objectName,
  orcKind,
  reported,
  resourceName,
  ruled,
  some,
} from "../../binding/schemas.ts";

export const AddressScope = orcKind({
  kind: "AddressScope",
  about: "An address scope in OpenStack Neutron.",
  resource: some({
    name: neutronSpec.name,
    projectRef: neutronSpec.projectRef,
    shared: ruled(flag, { "self || !oldSelf": "shared address scope can't be unshared" }),
  }).extend({ ipVersion: immutable("ipVersion", ipVersion) }),
  filter: some({ name: resourceName, projectRef: objectName, ipVersion, shared: flag }),
  status: { name: reported, projectID: reported, ipVersion: int32, shared: flag },
});
export type AddressScope = ObjectOf<typeof AddressScope>;
