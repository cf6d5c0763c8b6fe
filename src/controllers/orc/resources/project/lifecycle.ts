import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import {
  atMost,
  domain,
  domainOf,
  filterDomain,
  ifChanged,
  keystoneFields,
  keystoneQuery,
  nonEmpty,
  renaming,
  reportName,
  sameSet,
  tagQuery,
} from "../../binding/fields.ts";
import { flag, KeystoneResource, text, texts } from "../../openstack/answers.ts";
import { Project } from "./kind.ts";

export const projects: AnyLifecycleOptions = bind({
  kind: Project,
  service: "identity",
  singular: "project",
  schema: KeystoneResource.extend({ domain_id: text, enabled: flag, tags: texts }),
  references: [domain],
  filterReferences: [filterDomain],
  identity: (wanted) => ({ name: wanted.name, domain_id: domainOf(wanted), tags: nonEmpty(wanted.spec.tags) }),
  query: (filter, referents) => ({ ...keystoneQuery(filter, referents), ...tagQuery(filter) }),
  create: (wanted) => ({ ...keystoneFields(wanted), enabled: wanted.spec.enabled, tags: wanted.spec.tags }),

  changes: (held, wanted) => ({
    ...renaming(held, wanted),
    enabled: ifChanged(wanted.spec.enabled ?? true, held.enabled),
    tags: ifChanged(wanted.spec.tags ?? [], held.tags, sameSet),
  }),

  status: (held) => ({
    ...reportName(held),
    domainID: held.domain_id,
    enabled: held.enabled,
    tags: atMost(80, held.tags.toSorted()),
  }),
});
