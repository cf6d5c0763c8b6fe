import * as z from "zod";
import type { Resource } from "../kube/kind.ts";
import { formatSelector } from "../kube/selector.ts";

export const ResourceRef = z.object({
  group: z.string(),
  version: z.string(),
  kind: z.string(),
  plural: z.string(),
  namespaced: z.boolean(),
});

export const Requirements = z.array(
  z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).readonly().optional() }),
);

/** A get (with `name`) or a list. */
export const Query = z.object({
  resource: ResourceRef,
  metadataOnly: z.boolean().optional(),
  namespace: z.string().optional(),
  name: z.string().optional(),
  labels: Requirements.optional(),
  fields: z.array(z.object({ path: z.string(), value: z.string() })).optional(),
  /** The uid of the controlling owner. */
  owner: z.string().optional(),
});
export type Query = z.infer<typeof Query>;

/** A kind without its schemas, fit to send. */
export function refOf({ group, version, kind, plural, namespaced }: Resource): Resource {
  return { group, version, kind, plural, namespaced };
}

export function sameResource(a: Resource, b: Resource): boolean {
  return a.plural === b.plural && a.group === b.group;
}

/** Equal for queries that ask the same thing. */
export function queryId({ resource, metadataOnly, namespace, name, labels, fields, owner }: Query): string {
  const where = `${resource.group}/${resource.version}/${resource.plural}${metadataOnly ? "#" : ""}\n${namespace ?? ""}`;
  if (name !== undefined) return `${where}/${name}`;
  return `${where}\n${formatSelector(labels)}\n${fields?.length ? JSON.stringify(fields) : ""}\n${owner ?? ""}`;
}

/** Whether text can be an object's name. Anything else could change the meaning of a URL. */
export function isPathSegment(text: string): boolean {
  return text !== "." && text !== ".." && /^[^/%\p{Cc}\p{Cs}]{1,512}$/u.test(text);
}
