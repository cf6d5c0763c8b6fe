import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import { API, crdOf, id, immutable, progress, reference, resyncPeriod, ruled, some } from "../../binding/schemas.ts";

export const RouterInterface = defineKind({
  ...API,
  kind: "RouterInterface",
  crd: crdOf("A router's port on a subnet, in OpenStack Neutron. It uses the credentials of its Router."),
  spec: ruled(
    z.object({
      type: immutable("type", z.enum(["Subnet"])),
      routerRef: reference("routerRef", "The Router."),
      subnetRef: reference("subnetRef", "The Subnet to attach to it.").optional(),
      resyncPeriod,
    }),
    { "self.type != 'Subnet' || has(self.subnetRef)": "subnetRef is required when type is 'Subnet'" },
  ),
  status: some({ id, ...progress }),
});
export type RouterInterface = ObjectOf<typeof RouterInterface>;
