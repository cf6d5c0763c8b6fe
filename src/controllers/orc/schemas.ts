import * as z from "zod";
import { type Kind, schemas } from "../../index.ts";

/** The fields and CRD options that every OpenStack kind shares. */

export const API = { group: "openstack.k-orc.cloud", version: "v1alpha1" } as const;

export const text = (max: number) => z.string().min(1).max(max);
export const int32 = () => z.int32().meta({ format: "int32" });
export const objectName = () => text(253);
export const resourceName = () => text(255).regex(/^[^,]+$/);

export function set<Item extends z.ZodType>(item: Item, max: number) {
  return z.array(item).max(max).meta({ "x-kubernetes-list-type": "set" });
}

export function list<Item extends z.ZodType>(item: Item, max: number) {
  return z.array(item).max(max).meta({ "x-kubernetes-list-type": "atomic" });
}

export function immutable<Schema extends z.ZodType>(field: string, schema: Schema): Schema {
  const rules = [{ rule: "self == oldSelf", message: `${field} is immutable` }];
  return schema.meta({ ...schema.meta(), "x-kubernetes-validations": rules });
}

const tags = () => set(text(255), 64);

export const commonResource = {
  name: resourceName().describe("The name in OpenStack. Default: the object's name."),
  description: text(255),
  tags: tags(),
  projectRef: immutable("projectRef", objectName().describe("A Project. Default: the project of the credentials.")),
};

export const commonFilter = {
  name: resourceName(),
  description: text(255),
  projectRef: objectName(),
  tags: tags().describe("Matches a resource that has all of these."),
  tagsAny: tags().describe("Matches a resource that has any of these."),
  notTags: tags().describe("Matches a resource that lacks at least one of these."),
  notTagsAny: tags().describe("Matches a resource that has none of these."),
};

const POLICY_RULES = [
  ["self.managementPolicy != 'managed' || has(self.resource)", "resource must be specified when policy is managed"],
  ["self.managementPolicy != 'managed' || !has(self.__import__)", "import may not be specified when policy is managed"],
  [
    "self.managementPolicy == 'managed' || !has(self.resource)",
    "resource may not be specified when policy is unmanaged",
  ],
  ["self.managementPolicy == 'managed' || has(self.__import__)", "import must be specified when policy is unmanaged"],
  [
    "self.managementPolicy == 'managed' || !has(self.managedOptions)",
    "managedOptions may only be provided when policy is managed",
  ],
].map(([rule, message]) => ({ rule, message }));

export function specOf<Resource extends z.ZodType, Filter extends z.ZodType>(resource: Resource, filter: Filter) {
  return z
    .object({
      cloudCredentialsRef: z
        .object({ secretName: objectName(), cloudName: text(256) })
        .describe("A Secret with the key clouds.yaml, and the entry of that file to use."),
      managementPolicy: immutable(
        "managementPolicy",
        z.enum(["managed", "unmanaged"]).default("managed").describe("An unmanaged resource is only ever read."),
      ),
      managedOptions: z
        .object({
          onDelete: z.enum(["delete", "detach"]).default("delete").describe("detach leaves the resource in OpenStack."),
        })
        .optional(),
      // Any string, so that a bad one is reported in status and does not keep the object from being deleted.
      resyncPeriod: z.string().describe("How often to look for drift, such as 10m. 0 means never.").optional(),
      resource: resource.describe("The resource to create and keep as described.").optional(),
      import: z
        .object({
          id: z.string().max(36).meta({ format: "uuid" }).optional(),
          filter: filter.meta({ minProperties: 1 }).optional(),
        })
        .meta({ minProperties: 1, maxProperties: 1, description: "The existing resource to read." })
        .optional(),
    })
    .meta({ "x-kubernetes-validations": POLICY_RULES });
}

export const reported = () => z.string().max(1024);
export const time = () => z.string().meta({ format: "date-time" });

export const commonStatus = {
  name: reported(),
  description: reported(),
  projectID: reported(),
  tags: list(reported(), 64),
  revisionNumber: z.int(),
  createdAt: time(),
  updatedAt: time(),
};

export function statusOf<Resource extends z.ZodType>(resource: Resource) {
  return z
    .object({
      id: reported().describe("The resource's id in OpenStack."),
      resource: resource.describe("The resource as last seen."),
      conditions: schemas.conditions(),
      lastSyncTime: time(),
    })
    .partial();
}

export function crdOf(description: string): Kind["crd"] {
  return {
    description,
    categories: ["openstack"],
    printerColumns: [
      { name: "ID", type: "string", jsonPath: ".status.id" },
      { name: "Available", type: "string", jsonPath: ".status.conditions[?(@.type=='Available')].status" },
      { name: "Message", type: "string", jsonPath: ".status.conditions[?(@.type=='Progressing')].message" },
    ],
  };
}
