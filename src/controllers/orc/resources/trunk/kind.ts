import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  flag,
  int32,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  orcKind,
  reference,
  reported,
  revisionStatus,
  some,
} from "../../binding/schemas.ts";

const subport = z.object({
  portRef: objectName,
  segmentationID: int32.min(1).max(4094),
  segmentationType: z.enum(["inherit", "vlan"]),
});

export const Trunk = orcKind({
  kind: "Trunk",
  about: "A trunk in OpenStack Neutron.",
  resource: some({ ...neutronSpec, adminStateUp: flag, subports: list(subport, 1024) }).extend({
    portRef: reference("portRef", "The parent Port."),
  }),
  filter: some({ ...neutronFilter, adminStateUp: flag, portRef: objectName }),
  status: {
    ...neutronStatus,
    ...revisionStatus,
    status: reported,
    adminStateUp: flag,
    portID: reported,
    tenantID: reported,
    subports: list(some({ portID: reported, segmentationID: int32, segmentationType: reported }), 1024),
  },
});
export type Trunk = ObjectOf<typeof Trunk>;
