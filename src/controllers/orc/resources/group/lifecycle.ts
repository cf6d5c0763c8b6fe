import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bindInDomain } from "../../binding/keystone.ts";
import { KeystoneResource, text } from "../../openstack/answers.ts";
import { Group } from "./kind.ts";

export const groups: AnyLifecycleOptions = bindInDomain({
  kind: Group,
  singular: "group",
  schema: KeystoneResource.extend({ domain_id: text }),
});
