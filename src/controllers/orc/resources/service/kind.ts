import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import { description, flag, orcKind, resourceName, some, text } from "../../binding/schemas.ts";

const shortText = z.string().max(255);

export const Service = orcKind({
  kind: "Service",
  about: "A service in the catalog of OpenStack Keystone.",
  resource: some({ name: resourceName, description }).extend({ type: text(255), enabled: flag.default(true) }),
  filter: some({ name: resourceName, type: text(255) }),
  status: { name: shortText, description: shortText, type: shortText, enabled: flag },
});
export type Service = ObjectOf<typeof Service>;
