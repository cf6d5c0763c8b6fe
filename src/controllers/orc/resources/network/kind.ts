import type { ObjectOf } from "../../../../index.ts";
import {
  flag,
  immutable,
  int32,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  orcKind,
  reported,
  revisionStatus,
  set,
  some,
  text,
} from "../../binding/schemas.ts";

// Left to the API server: JavaScript's backtracking engine can take exponential time over this pattern.
const DNS_DOMAIN = "^[A-Za-z0-9]{1,63}(.[A-Za-z0-9-]{1,63})*(.[A-Za-z]{2,63})*.?$";

export const Network = orcKind({
  kind: "Network",
  about: "A network in OpenStack Neutron.",
  resource: some({
    ...neutronSpec,
    adminStateUp: flag,
    shared: flag,
    external: flag,
    portSecurityEnabled: flag,
    mtu: int32.min(68).max(9216),
    dnsDomain: immutable("dnsDomain", text(255).meta({ pattern: DNS_DOMAIN })),
    availabilityZoneHints: immutable("availabilityZoneHints", set(text(255), 64)),
  }),
  filter: some({ ...neutronFilter, external: flag }),
  status: {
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
  },
});
export type Network = ObjectOf<typeof Network>;
