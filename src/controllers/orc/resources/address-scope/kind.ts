import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  flag,
  immutable,
  int32,
  ipVersion,
  neutronSpec,
  objectName,
  reported,
  resourceName,
  ruled,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

export const AddressScope = defineKind({
  ...API,
  kind: "AddressScope",
  crd: crdOf("An address scope in OpenStack Neutron."),
  spec: specOf(
    some({
      name: neutronSpec.name,
      projectRef: neutronSpec.projectRef,
      shared: ruled(flag, { "self || !oldSelf": "shared address scope can't be unshared" }),
    }).extend({ ipVersion: immutable("ipVersion", ipVersion) }),
    some({ name: resourceName, projectRef: objectName, ipVersion, shared: flag }),
  ),
  status: statusOf({ name: reported, projectID: reported, ipVersion: int32, shared: flag }),
});
export type AddressScope = ObjectOf<typeof AddressScope>;
