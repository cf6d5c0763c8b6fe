import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  flag,
  immutable,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  reported,
  set,
  some,
  specOf,
  statusOf,
  text,
} from "../../binding/schemas.ts";

export const Router = defineKind({
  ...API,
  kind: "Router",
  crd: crdOf("A router in OpenStack Neutron."),
  spec: specOf(
    some({
      ...neutronSpec,
      adminStateUp: flag,
      distributed: immutable("distributed", flag),
      availabilityZoneHints: immutable("availabilityZoneHints", set(text(255), 64)),
      externalGateways: immutable(
        "externalGateways",
        list(z.object({ networkRef: objectName.describe("An external Network.") }), 1),
      ),
    }),
    some(neutronFilter),
  ),
  status: statusOf({
    ...neutronStatus,
    status: reported,
    adminStateUp: flag,
    availabilityZoneHints: list(reported, 64),
    externalGateways: list(some({ networkID: reported }), 32),
  }),
});
export type Router = ObjectOf<typeof Router>;
