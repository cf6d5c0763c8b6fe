import type { ObjectOf } from "../../../../index.ts";
import { description, keystoneName, objectName, orcKind, reference, reported, some } from "../../binding/schemas.ts";

export const Role = orcKind({
  kind: "Role",
  about: "A role in OpenStack Keystone.",
  resource: some({
    name: keystoneName,
    description,
    domainRef: reference("domainRef", "A Domain. Default: none, which makes the role global."),
  }),
  filter: some({ name: keystoneName, domainRef: objectName }),
  status: { name: reported, description: reported, domainID: reported },
});
export type Role = ObjectOf<typeof Role>;
