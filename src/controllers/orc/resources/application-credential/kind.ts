import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  description,
  flag,
  immutable,
  list,
  objectName,
  orcKind,
  reported,
  resourceName,
  some,
  time,
} from "../../binding/schemas.ts";

const accessRule = some({
  serviceRef: objectName,
  method: z.enum(["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"]),
  path: reported,
}).meta({ minProperties: 1 });

export const ApplicationCredential = orcKind({
  kind: "ApplicationCredential",
  about: "An application credential in OpenStack Keystone.",
  resource: immutable(
    "resource",
    some({
      name: resourceName,
      description,
      unrestricted: flag,
      expiresAt: time,
      roleRefs: list(objectName, 256),
      accessRules: list(accessRule, 256),
    }).extend({
      userRef: objectName.describe("The User that owns it. Keystone requires this to be the user who logs in."),
      secretRef: objectName.describe("A Secret whose key value holds the credential's secret."),
    }),
  ),
  filter: some({ name: resourceName, description: reported })
    .extend({ userRef: objectName })
    .meta({ minProperties: 2 }),
  status: {
    name: reported,
    description: reported,
    projectID: reported,
    unrestricted: flag,
    expiresAt: time,
    roles: list(some({ id: reported, name: reported, domainID: reported }), 64),
    accessRules: list(some({ id: reported, service: reported, method: z.string().max(32), path: reported }), 64),
  },
});
export type ApplicationCredential = ObjectOf<typeof ApplicationCredential>;
