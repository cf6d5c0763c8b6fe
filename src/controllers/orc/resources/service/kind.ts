import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import { API, crdOf, description, flag, resourceName, some, specOf, statusOf, text } from "../../binding/schemas.ts";

const shortText = z.string().max(255);

export const Service = defineKind({
  ...API,
  kind: "Service",
  crd: crdOf("A service in the catalog of OpenStack Keystone."),
  spec: specOf(
    some({ name: resourceName, description }).extend({ type: text(255), enabled: flag.default(true) }),
    some({ name: resourceName, type: text(255) }),
  ),
  status: statusOf({ name: shortText, description: shortText, type: shortText, enabled: flag }),
});
export type Service = ObjectOf<typeof Service>;
