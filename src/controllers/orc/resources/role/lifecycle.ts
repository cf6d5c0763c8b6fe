import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bindInDomain } from "../../binding/keystone.ts";
import { Domain } from "../../binding/references.ts";
import { KeystoneResource, text } from "../../openstack/answers.ts";
import { Role } from "./kind.ts";

export const roles: AnyLifecycleOptions = bindInDomain({
  kind: Role,
  singular: "role",
  schema: KeystoneResource.extend({ domain_id: text }),
  // Asked for no domain, Keystone lists only the global roles.
  identity: ({ spec, id }) => ({ domain_id: id(Domain, spec.domainRef) }),
});
