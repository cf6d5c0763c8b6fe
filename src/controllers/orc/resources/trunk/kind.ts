import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  flag,
  int32,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  reference,
  reported,
  revisionStatus,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

const subport = z.object({
  portRef: objectName,
  segmentationID: int32.min(1).max(4094),
  segmentationType: z.enum(["inherit", "vlan"]),
});

export const Trunk = defineKind({
  ...API,
  kind: "Trunk",
  crd: crdOf("A trunk in OpenStack Neutron."),
  spec: specOf(
    some({ ...neutronSpec, adminStateUp: flag, subports: list(subport, 1024) }).extend({
      portRef: reference("portRef", "The parent Port."),
    }),
    some({ ...neutronFilter, adminStateUp: flag, portRef: objectName }),
  ),
  status: statusOf({
    ...neutronStatus,
    ...revisionStatus,
    status: reported,
    adminStateUp: flag,
    portID: reported,
    tenantID: reported,
    subports: list(some({ portID: reported, segmentationID: int32, segmentationType: reported }), 1024),
  }),
});
export type Trunk = ObjectOf<typeof Trunk>;
