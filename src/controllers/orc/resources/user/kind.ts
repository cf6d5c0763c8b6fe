import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  description,
  domainRef,
  flag,
  objectName,
  reference,
  reported,
  resourceName,
  ruled,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

export const User = defineKind({
  ...API,
  kind: "User",
  crd: crdOf("A user in OpenStack Keystone."),
  spec: specOf(
    ruled(
      some({
        name: resourceName,
        description,
        domainRef,
        enabled: flag,
        defaultProjectRef: reference("defaultProjectRef", "The user's default Project."),
        passwordRef: objectName.describe(
          "A Secret with the key password. To change the password, name another Secret.",
        ),
      }),
      { "!has(oldSelf.passwordRef) || has(self.passwordRef)": "passwordRef may not be removed once set" },
    ),
    some({ name: resourceName, domainRef: objectName }),
  ),
  status: statusOf({
    name: reported,
    description: reported,
    domainID: reported,
    defaultProjectID: reported,
    enabled: flag,
    passwordExpiresAt: reported,
    appliedPasswordRef: reported,
  }),
});
export type User = ObjectOf<typeof User>;
