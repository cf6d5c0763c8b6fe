import type { Resource } from "./kind.ts";

/** Other groups that end in `k8s.io`, such as the Gateway API's, are made of CRDs. */
const BUILT_IN_DOMAINS =
  /^(admissionregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io$/;

/**
 * Whether the API server passes a kind's objects through Go structs, which respells quantities and drops empty lists.
 * A custom resource is stored as it was sent. The group of a CRD must hold a dot.
 */
export function isBuiltIn({ group }: Pick<Resource, "group">): boolean {
  return !group.includes(".") || BUILT_IN_DOMAINS.test(group);
}
