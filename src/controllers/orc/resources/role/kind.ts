import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  description,
  keystoneName,
  objectName,
  reference,
  reported,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

export const Role = defineKind({
  ...API,
  kind: "Role",
  crd: crdOf("A role in OpenStack Keystone."),
  spec: specOf(
    some({
      name: keystoneName,
      description,
      domainRef: reference("domainRef", "A Domain. Default: none, which makes the role global."),
    }),
    some({ name: keystoneName, domainRef: objectName }),
  ),
  status: statusOf({ name: reported, description: reported, domainID: reported }),
});
export type Role = ObjectOf<typeof Role>;
