import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  description,
  flag,
  immutable,
  objectName,
  reference,
  reported,
  some,
  specOf,
  statusOf,
} from "../../binding/schemas.ts";

const face = z.enum(["admin", "internal", "public"]);

export const Endpoint = defineKind({
  ...API,
  kind: "Endpoint",
  crd: crdOf("An endpoint in the catalog of OpenStack Keystone."),
  spec: specOf(
    some({ description: immutable("description", description), enabled: flag }).extend({
      serviceRef: reference("serviceRef", "The Service that it belongs to."),
      interface: face,
      url: reported,
    }),
    some({ serviceRef: objectName, interface: face, url: reported }),
  ),
  status: statusOf({ description, serviceID: reported, interface: z.string().max(128), url: reported, enabled: flag }),
});
export type Endpoint = ObjectOf<typeof Endpoint>;
