import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  description,
  flag,
  keystoneName,
  reported,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

export const Domain = defineKind({
  ...API,
  kind: "Domain",
  crd: crdOf("A domain in OpenStack Keystone."),
  spec: specOf(
    some({
      name: keystoneName,
      description,
      enabled: flag.describe("Keystone deletes a domain only once this is false."),
    }),
    some({ name: keystoneName, enabled: flag }),
  ),
  status: statusOf({ name: reported, description: reported, enabled: flag }),
});
export type Domain = ObjectOf<typeof Domain>;
