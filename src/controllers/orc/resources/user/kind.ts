import type { ObjectOf } from "../../../../index.ts";
import {
  description,
  domainRef,
  flag,
  objectName,
  orcKind,
  reference,
  reported,
  resourceName,
  ruled,
  some,
} from "../../binding/schemas.ts";

export const User = orcKind({
  kind: "User",
  about: "A user in OpenStack Keystone.",
  resource: ruled(
    some({
      name: resourceName,
      description,
      domainRef,
      enabled: flag,
      defaultProjectRef: reference("defaultProjectRef", "The user's default Project."),
      passwordRef: objectName.describe("A Secret with the key password. To change the password, name another Secret."),
    }),
    { "!has(oldSelf.passwordRef) || has(self.passwordRef)": "passwordRef may not be removed once set" },
  ),
  filter: some({ name: resourceName, domainRef: objectName }),
  status: {
    name: reported,
    description: reported,
    domainID: reported,
    defaultProjectID: reported,
    enabled: flag,
    passwordExpiresAt: reported,
    appliedPasswordRef: reported,
  },
});
export type User = ObjectOf<typeof User>;
