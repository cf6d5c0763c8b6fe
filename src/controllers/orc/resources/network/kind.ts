import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  flag,
  immutable,
  int32,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  reported,
  revisionStatus,
  set,
  some,
  specOf,
  statusOf,
  text,
} from "../../binding/schemas.ts";

// Left to the API server: JavaScript's backtracking engine can take exponential time over this pattern.
const DNS_DOMAIN = "^[A-Za-z0-9]{1,63}(.[A-Za-z0-9-]{1,63})*(.[A-Za-z]{2,63})*.?$";

export const Network = defineKind({
  ...API,
  kind: "Network",
  crd: crdOf("A network in OpenStack Neutron."),
  spec: specOf(
    some({
      ...neutronSpec,
      adminStateUp: flag,
      shared: flag,
      external: flag,
      portSecurityEnabled: flag,
      mtu: int32.min(68).max(9216),
      dnsDomain: immutable("dnsDomain", text(255).meta({ pattern: DNS_DOMAIN })),
      availabilityZoneHints: immutable("availabilityZoneHints", set(text(255), 64)),
    }),
    some({ ...neutronFilter, external: flag }),
  ),
  status: statusOf({
    ...neutronStatus,
    ...revisionStatus,
    status: reported,
    adminStateUp: flag,
    shared: flag,
    external: flag,
    portSecurityEnabled: flag,
    mtu: int32,
    dnsDomain: reported,
    availabilityZoneHints: list(reported, 64),
    subnets: list(reported, 256),
    provider: some({ networkType: reported, physicalNetwork: reported, segmentationID: int32 }),
  }),
});
export type Network = ObjectOf<typeof Network>;
