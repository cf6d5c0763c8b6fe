import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  flag,
  immutable,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  orcKind,
  reported,
  set,
  some,
  text,
} from "../../binding/schemas.ts";

export const Router = orcKind({
  kind: "Router",
  about: "A router in OpenStack Neutron.",
  resource: some({
    ...neutronSpec,
    adminStateUp: flag,
    distributed: immutable("distributed", flag),
    availabilityZoneHints: immutable("availabilityZoneHints", set(text(255), 64)),
    externalGateways: immutable(
      "externalGateways",
      list(z.object({ networkRef: objectName.describe("An external Network.") }), 1),
    ),
  }),
  filter: some(neutronFilter),
  status: {
    ...neutronStatus,
    status: reported,
    adminStateUp: flag,
    availabilityZoneHints: list(reported, 64),
    externalGateways: list(some({ networkID: reported }), 32),
  },
});
export type Router = ObjectOf<typeof Router>;
