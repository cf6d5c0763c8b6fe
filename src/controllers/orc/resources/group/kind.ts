import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  description,
  domainRef,
  keystoneName,
  objectName,
  reported,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

export const Group = defineKind({
  ...API,
  kind: "Group",
  crd: crdOf("A group in OpenStack Keystone."),
  spec: specOf(
    some({ name: keystoneName, description, domainRef }),
    some({ name: keystoneName, domainRef: objectName }),
  ),
  status: statusOf({ name: reported, description: reported, domainID: reported }),
});
export type Group = ObjectOf<typeof Group>;
