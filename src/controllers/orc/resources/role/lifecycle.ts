import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import { domain, filterDomain, keystoneFields, keystoneQuery, renaming, reportName } from "../../binding/fields.ts";
import { Domain } from "../../binding/references.ts";
import { KeystoneResource, text } from "../../openstack/answers.ts";
import { Role } from "./kind.ts";

export const roles: AnyLifecycleOptions = bind({
  kind: Role,
  service: "identity",
  singular: "role",
  schema: KeystoneResource.extend({ domain_id: text }),
  references: [domain],
  filterReferences: [filterDomain],
  // Asked for no domain, Keystone lists only the global roles.
  identity: (wanted) => ({ name: wanted.name, domain_id: wanted.id(Domain, wanted.spec.domainRef) }),
  query: keystoneQuery,
  create: keystoneFields,
  changes: (held, wanted) => renaming(held, wanted),
  status: (held) => ({ ...reportName(held), domainID: held.domain_id }),
});
