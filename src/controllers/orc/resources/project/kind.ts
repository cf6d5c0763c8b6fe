import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  domainRef,
  flag,
  keystoneName,
  list,
  objectName,
  orcKind,
  reported,
  set,
  some,
  tagFilters,
  text,
} from "../../binding/schemas.ts";

export const Project = orcKind({
  kind: "Project",
  about: "A project in OpenStack Keystone.",
  resource: some({ name: keystoneName, description: text(65_535), domainRef, enabled: flag, tags: set(text(255), 80) }),
  filter: some({ name: keystoneName, domainRef: objectName, ...tagFilters(80) }),
  status: {
    name: reported,
    description: z.string().max(65_535),
    domainID: reported,
    enabled: flag,
    tags: list(reported, 80),
  },
});
export type Project = ObjectOf<typeof Project>;
