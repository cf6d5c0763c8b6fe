import type { ObjectOf } from "../../../../index.ts";
import { description, domainRef, keystoneName, objectName, orcKind, reported, some } from "../../binding/schemas.ts";

export const Group = orcKind({
  kind: "Group",
  about: "A group in OpenStack Keystone.",
  resource: some({ name: keystoneName, description, domainRef }),
  filter: some({ name: keystoneName, domainRef: objectName }),
  status: { name: reported, description: reported, domainID: reported },
});
export type Group = ObjectOf<typeof Group>;
