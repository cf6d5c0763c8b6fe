import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import { ifChanged, renaming, reportName } from "../../binding/fields.ts";
import { flag, KeystoneResource } from "../../openstack/answers.ts";
import { Domain } from "./kind.ts";

export const domains: AnyLifecycleOptions = bind({
  kind: Domain,
  service: "identity",
  singular: "domain",
  schema: KeystoneResource.extend({ enabled: flag }),
  identity: ({ name }) => ({ name }),
  query: ({ name, enabled }) => ({ name, enabled }),
  create: ({ name, spec }) => ({ name, description: spec.description, enabled: spec.enabled }),
  changes: (held, wanted) => ({
    ...renaming(held, wanted),
    enabled: ifChanged(wanted.spec.enabled ?? true, held.enabled),
  }),

  // Deleting a domain deletes all its users and projects, so Keystone's safeguard is lifted only if the spec says so.
  async beforeDelete(held, { spec, collection, pass }) {
    if (!held.enabled) return;
    if (spec.enabled !== false)
      throw pass.waiting("Waiting for spec.resource.enabled to be false: Keystone deletes no enabled domain", "5m");
    await collection.update(held, { enabled: false });
  },

  status: (held) => ({ ...reportName(held), enabled: held.enabled }),
});
