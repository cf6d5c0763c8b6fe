import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { atMost, ifChanged, nonEmpty, sameSet, tagQuery } from "../../binding/fields.ts";
import { bindInDomain } from "../../binding/keystone.ts";
import { flag, KeystoneResource, text, texts } from "../../openstack/answers.ts";
import { Project } from "./kind.ts";

export const projects: AnyLifecycleOptions = bindInDomain({
  kind: Project,
  singular: "project",
  schema: KeystoneResource.extend({ domain_id: text, enabled: flag, tags: texts }),
  identity: ({ spec }) => ({ tags: nonEmpty(spec.tags) }),
  query: tagQuery,
  create: ({ spec }) => ({ enabled: spec.enabled, tags: spec.tags }),

  changes: (held, { spec }) => ({
    enabled: ifChanged(spec.enabled ?? true, held.enabled),
    tags: ifChanged(spec.tags ?? [], held.tags, sameSet),
  }),

  status: (held) => ({ enabled: held.enabled, tags: atMost(80, held.tags.toSorted()) }),
});
