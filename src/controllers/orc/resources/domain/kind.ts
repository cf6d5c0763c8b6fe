import type { ObjectOf } from "../../../../index.ts";
import { description, flag, keystoneName, orcKind, reported, some } from "../../binding/schemas.ts";

export const Domain = orcKind({
  kind: "Domain",
  about: "A domain in OpenStack Keystone.",
  resource: some({
    name: keystoneName,
    description,
    enabled: flag.describe("Keystone deletes a domain only once this is false."),
  }),
  filter: some({ name: keystoneName, enabled: flag }),
  status: { name: reported, description: reported, enabled: flag },
});
export type Domain = ObjectOf<typeof Domain>;
