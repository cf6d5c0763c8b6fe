import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import {
  domain,
  domainOf,
  filterDomain,
  keystoneFields,
  keystoneQuery,
  renaming,
  reportName,
} from "../../binding/fields.ts";
import { KeystoneResource, text } from "../../openstack/answers.ts";
import { Group } from "./kind.ts";

export const groups: AnyLifecycleOptions = bind({
  kind: Group,
  service: "identity",
  singular: "group",
  schema: KeystoneResource.extend({ domain_id: text }),
  references: [domain],
  filterReferences: [filterDomain],
  identity: (wanted) => ({ name: wanted.name, domain_id: domainOf(wanted) }),
  query: keystoneQuery,
  create: keystoneFields,
  changes: (held, wanted) => renaming(held, wanted),
  status: (held) => ({ ...reportName(held), domainID: held.domain_id }),
});
