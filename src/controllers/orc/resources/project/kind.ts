import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  domainRef,
  flag,
  keystoneName,
  list,
  objectName,
  reported,
  set,
  some,
  specOf,
  statusOf,
  tagFilters,
  text,
} from "../../binding/schemas.ts";

export const Project = defineKind({
  ...API,
  kind: "Project",
  crd: crdOf("A project in OpenStack Keystone."),
  spec: specOf(
    some({ name: keystoneName, description: text(65_535), domainRef, enabled: flag, tags: set(text(255), 80) }),
    some({ name: keystoneName, domainRef: objectName, ...tagFilters(80) }),
  ),
  status: statusOf({
    name: reported,
    description: z.string().max(65_535),
    domainID: reported,
    enabled: flag,
    tags: list(reported, 80),
  }),
});
export type Project = ObjectOf<typeof Project>;
