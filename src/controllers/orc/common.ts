import { deepEqual, type ObjectOf } from "../../index.ts";
import { type Network, Project, type Subnet } from "./kinds.ts";
import type { Dependency, Updater } from "./lifecycle/contract.ts";
import { isAvailable } from "./lifecycle/status.ts";
import type { Collection, Fields, NeutronResource } from "./openstack/neutron.ts";

/** What the Network and Subnet actuators share. */

export const project: Dependency<ObjectOf<typeof Project>> = {
  kind: Project,
  field: "spec.resource.projectRef",
  ready: isAvailable,
  optional: true,
};
export const filterProject: typeof project = { ...project, field: "spec.import.filter.projectRef", guarded: false };

export function resourceName({ spec, metadata }: Network | Subnet): string {
  return spec.resource?.name ?? metadata.name;
}

export function nonEmpty<T extends { length: number }>(value: T | null | undefined): T | undefined {
  return value?.length ? value : undefined;
}

export function sameSet(a: readonly string[], b: readonly string[]): boolean {
  return deepEqual([...new Set(a)].sort(), [...new Set(b)].sort());
}

export function commonQuery({ spec }: Network | Subnet): Fields {
  const filter = spec.import?.filter;
  return {
    name: filter?.name,
    description: filter?.description,
    tags: nonEmpty(filter?.tags),
    "tags-any": nonEmpty(filter?.tagsAny),
    "not-tags": nonEmpty(filter?.notTags),
    "not-tags-any": nonEmpty(filter?.notTagsAny),
  };
}

export function commonStatus(resource: NeutronResource) {
  return {
    name: resource.name ?? "",
    description: nonEmpty(resource.description),
    projectID: resource.project_id ?? "",
    revisionNumber: resource.revision_number ?? 0,
    tags: nonEmpty(resource.tags?.toSorted()),
  };
}

/** `wanted`, if it is set and is not what Neutron has. */
export function ifChanged<T>(
  wanted: T | undefined,
  actual: T,
  same: (a: T, b: T) => boolean = deepEqual,
): T | undefined {
  return wanted === undefined || same(wanted, actual) ? undefined : wanted;
}

/** Sends the changed fields in one PUT. It must come before `updateTags`, which raises the revision it checks. */
export function updateAttributes<Resource extends NeutronResource>(
  neutron: Collection<Resource>,
  object: Network | Subnet,
  changes: (resource: Resource) => Fields,
): Updater<Resource> {
  return async (resource) => {
    const fields = {
      name: ifChanged(resourceName(object), resource.name),
      description: ifChanged(object.spec.resource?.description ?? "", resource.description ?? ""),
      ...changes(resource),
    };
    if (Object.values(fields).every((value) => value === undefined)) return false;
    await neutron.update(resource, fields);
    return true;
  };
}

export function updateTags<Resource extends NeutronResource>(
  neutron: Collection<Resource>,
  { spec }: Network | Subnet,
): Updater<Resource> {
  return async (resource) => {
    const tags = spec.resource?.tags ?? [];
    if (sameSet(tags, resource.tags ?? [])) return false;
    await neutron.setTags(resource, tags);
    return true;
  };
}
