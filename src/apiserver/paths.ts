import { ApiError } from "../kube/errors.ts";
import type { Resource } from "../kube/kind.ts";
import { isPathSegment } from "../protocol/query.ts";

export interface Address {
  resource: Resource;
  namespace?: string | undefined;
  name?: string | undefined;
  subresource?: string | undefined;
}

const WORD = /^[a-z0-9][a-z0-9-]{0,62}$/;
const STREAMS = new Set(["exec", "attach", "proxy", "portforward", "log"]);
/** In the place of a plural, the API server reads these as verbs. */
const VERBS = new Set(["proxy", "watch"]);

export function refusal(message: string): ApiError {
  return new ApiError({ code: 403, reason: "Refused", message: `the relay refuses this: ${message}` });
}

/** The refusal of a kind that is declared as namespaced and is not, or the reverse. */
export function wrongScope({ kind, namespaced }: Resource): ApiError {
  return refusal(`${kind} is ${namespaced ? "not " : ""}namespaced, unlike its declaration`);
}

export function pathOfVersion({ group, version }: Pick<Resource, "group" | "version">): string {
  if (!/^([a-z0-9][a-z0-9.-]{0,252})?$/.test(group) || !WORD.test(version)) {
    throw refusal(`${JSON.stringify(`${group}/${version}`)} is not an API version`);
  }
  return group ? `/apis/${group}/${version}` : `/api/${version}`;
}

/** The only place where a request from the Worker becomes a URL. Each part is checked, so none can pose as another. */
export function pathOf({ resource, namespace, name, subresource }: Address): string {
  const { plural, namespaced } = resource;
  const prefix = pathOfVersion(resource);
  if (!WORD.test(plural) || VERBS.has(plural)) throw refusal(`${JSON.stringify(plural)} is not a resource`);
  for (const part of [namespace, name]) {
    if (part !== undefined && !isPathSegment(part)) throw refusal(`${JSON.stringify(part)} is not a valid name`);
  }
  if (namespace !== undefined && !namespaced) throw refusal(`${plural} have no namespace`);
  if (subresource !== undefined) {
    // Below a namespace, any other word would be a whole resource.
    const posing = plural === "namespaces" && subresource !== "status" && subresource !== "finalize";
    if (name === undefined || !WORD.test(subresource) || STREAMS.has(subresource) || posing) {
      throw refusal(`the subresource ${JSON.stringify(subresource)} is not available to controllers`);
    }
  }
  const parts = [...(namespace === undefined ? [] : ["namespaces", namespace]), plural, name, subresource];
  const rest = parts.flatMap((part) => (part === undefined ? [] : encodeURIComponent(part)));
  return `${prefix}/${rest.join("/")}`;
}

/** Asks for metadata alone, and takes whole objects from a server that cannot do that. */
export function acceptFor(metadataOnly: boolean | undefined, list = false): string | undefined {
  if (!metadataOnly) return undefined;
  return `application/json;as=PartialObjectMetadata${list ? "List" : ""};g=meta.k8s.io;v=v1,application/json`;
}
