import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import { description, flag, immutable, objectName, orcKind, reference, reported, some } from "../../binding/schemas.ts";

const face = z.enum(["admin", "internal", "public"]);

export const Endpoint = orcKind({
  kind: "Endpoint",
  about: "An endpoint in the catalog of OpenStack Keystone.",
  resource: some({ description: immutable("description", description), enabled: flag }).extend({
    serviceRef: reference("serviceRef", "The Service that it belongs to."),
    interface: face,
    url: reported,
  }),
  filter: some({ serviceRef: objectName, interface: face, url: reported }),
  status: { description, serviceID: reported, interface: z.string().max(128), url: reported, enabled: flag },
});
export type Endpoint = ObjectOf<typeof Endpoint>;
