import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  description,
  flag,
  immutable,
  list,
  objectName,
  reported,
  resourceName,
  some,
  specOf,
  statusOf,
  time,
} from "../../binding/schemas.ts";

const accessRule = some({
  serviceRef: objectName,
  method: z.enum(["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"]),
  path: reported,
}).meta({ minProperties: 1 });

export const ApplicationCredential = defineKind({
  ...API,
  kind: "ApplicationCredential",
  crd: crdOf("An application credential in OpenStack Keystone."),
  spec: specOf(
    immutable(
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
    some({ name: resourceName, description: reported }).extend({ userRef: objectName }),
    2,
  ),
  status: statusOf({
    name: reported,
    description: reported,
    projectID: reported,
    unrestricted: flag,
    expiresAt: time,
    roles: list(some({ id: reported, name: reported, domainID: reported }), 64),
    accessRules: list(some({ id: reported, service: reported, method: z.string().max(32), path: reported }), 64),
  }),
});
export type ApplicationCredential = ObjectOf<typeof ApplicationCredential>;
