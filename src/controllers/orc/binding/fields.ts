import { deepEqual } from "../../../index.ts";
import type { KeystoneResource, NeutronResource } from "../openstack/answers.ts";
import { expectStatus } from "../openstack/api.ts";
import type { Collection, Fields } from "../openstack/collection.ts";
import type { Wanted } from "./bind.ts";
import { Domain, filtersBy, Project, type Referents, UnknownId, uses } from "./references.ts";

/** The fields that several kinds have, in their requests and in their status. */

export const project = uses(Project, "projectRef");
export const filterProject = filtersBy(Project, "projectRef");
export const domain = uses(Domain, "domainRef");
export const filterDomain = filtersBy(Domain, "domainRef");

export function nonEmpty<T extends { length: number }>(value: T | undefined): T | undefined {
  return value?.length ? value : undefined;
}

/** A list for status. One that is longer than the CRD allows would make every write of status fail. */
export function atMost<T>(max: number, items: readonly T[]): T[] | undefined {
  return nonEmpty(items.slice(0, max));
}

export function sameSet(a: readonly string[], b: readonly string[]): boolean {
  return deepEqual([...new Set(a)].sort(), [...new Set(b)].sort());
}

/** `wanted`, if it is set and is not what OpenStack has. */
export function ifChanged<T>(
  wanted: T | undefined,
  actual: T,
  same: (a: T, b: T) => boolean = deepEqual,
): T | undefined {
  return wanted === undefined || same(wanted, actual) ? undefined : wanted;
}

/** The project that a resource is created in. Names are not unique, and other projects' resources can be visible. */
export function projectOf({ spec, id, caller }: Wanted<{ projectRef?: string }> & Referents): string {
  const projectId = id(Project, spec.projectRef) ?? caller.projectId;
  if (!projectId) throw new UnknownId("the credentials have no project");
  return projectId;
}

/** The domain that Keystone creates a project, user or group in. Another domain may hold a namesake. */
export function domainOf({ spec, id, caller }: Wanted<{ domainRef?: string }> & Referents): string {
  return id(Domain, spec.domainRef) ?? caller.domainId ?? "default";
}

export function neutronFields({
  name,
  spec,
  id,
}: Wanted<{ description?: string; projectRef?: string }> & Referents): Fields {
  return { name, description: spec.description, project_id: id(Project, spec.projectRef) };
}

export function keystoneFields({
  name,
  spec,
  id,
}: Wanted<{ description?: string; domainRef?: string }> & Referents): Fields {
  return { name, description: spec.description, domain_id: id(Domain, spec.domainRef) };
}

/** The changes to name and description. A description that the spec does not have is cleared. */
export function renaming(resource: KeystoneResource, { name, spec }: Wanted<{ description?: string }>): Fields {
  return { name: ifChanged(name, resource.name), description: ifChanged(spec.description ?? "", resource.description) };
}

type TagFilter = Partial<Record<"tags" | "tagsAny" | "notTags" | "notTagsAny", string[]>>;

export function tagQuery(filter: TagFilter): Fields {
  return {
    tags: nonEmpty(filter.tags),
    "tags-any": nonEmpty(filter.tagsAny),
    "not-tags": nonEmpty(filter.notTags),
    "not-tags-any": nonEmpty(filter.notTagsAny),
  };
}

export function neutronQuery(
  filter: TagFilter & { name?: string; description?: string; projectRef?: string },
  { id }: Referents,
): Fields {
  const { name, description, projectRef } = filter;
  return { name, description, project_id: id(Project, projectRef), ...tagQuery(filter) };
}

export function keystoneQuery({ name, domainRef }: { name?: string; domainRef?: string }, { id }: Referents): Fields {
  return { name, domain_id: id(Domain, domainRef) };
}

export async function updateTags(
  resource: NeutronResource,
  { spec: { tags = [] }, collection }: { spec: { tags?: string[] }; collection: Pick<Collection<unknown>, "act"> },
): Promise<boolean> {
  if (sameSet(tags, resource.tags)) return false;
  expectStatus(await collection.act(resource, "tags", { tags: tags.toSorted() }), 200);
  return true;
}

export function reportName({ name, description }: KeystoneResource) {
  return { name, description: nonEmpty(description) };
}

export function reportNeutron(resource: NeutronResource) {
  return { ...reportName(resource), projectID: resource.project_id, tags: atMost(64, resource.tags.toSorted()) };
}

export function reportRevision(resource: NeutronResource) {
  return {
    revisionNumber: resource.revision_number ?? 0,
    createdAt: resource.created_at,
    updatedAt: resource.updated_at,
  };
}
