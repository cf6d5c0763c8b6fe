// A 404 that names no object says only that this server does not serve that path now. A missing CRD, a version that
// is switched off, a wrong declaration and a proxy all give the same answer. This module tells them apart.
import { ApiError, ignoring, isApiError } from "../kube/errors.ts";
import { type Resource, resourceName } from "../kube/kind.ts";
import type { ApiServer } from "./api-server.ts";
import { servedIn } from "./discovery.ts";
import { acceptFor, pathOf, refusal, wrongScope } from "./paths.ts";

/** What is known about a kind that the API server does not serve. */
export type Installation =
  /** The kind has no CRD and no version of its group serves it. An unregistered aggregated API looks the same. */
  | "uninstalled"
  /** The kind is installed in this version, so its objects may well exist. */
  | "installed"
  /** The kind is installed, but not in this version. */
  | "other-versions"
  /** The relay may not read the CRD, or got no answer. */
  | "unknown";

const CRDS: Resource = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

/** Gives a `NotServed` error a message that names its cause. Any other error is returned as it is. */
export async function explained(api: ApiServer, error: unknown, verb: string, resource: Resource): Promise<unknown> {
  if (!isApiError(error, "NotServed")) return error;
  const served = (await servedIn(api, resource.group, resource.version).catch(() => [])).map((one) => one.resource);
  const match = served.find(({ plural }) => plural === resource.plural);
  if (match && match.namespaced !== resource.namespaced) return wrongScope(resource);
  const namesake = served.find(({ kind }) => kind === resource.kind);
  if (!match && namesake) {
    return refusal(`the plural of ${resource.kind} is ${namesake.plural}, and its declaration says ${resource.plural}`);
  }
  const cause = match
    ? "the answer was 404 although the cluster lists the kind; is a proxy in the way, or an upgrade in progress?"
    : `the cluster does not serve it in ${resource.version}; is its CRD installed?`;
  const message = `cannot ${verb} ${resourceName(resource)}: ${cause}`;
  return new ApiError({ code: error.code, reason: error.reason, message });
}

/** Finds out why a kind is not served. Never rejects. */
export async function installationOf(api: ApiServer, resource: Resource): Promise<Installation> {
  try {
    const definition = await getDefinition(api, resource);
    if (definition) {
      return definition.spec?.versions.some(({ name }) => name === resource.version) ? "installed" : "other-versions";
    }
    // Built-in and aggregated kinds have no CRD either, so a missing one proves nothing until discovery agrees.
    const isServed = async (version?: string): Promise<boolean> =>
      (await servedIn(api, resource.group, version)).some((one) => one.resource.plural === resource.plural);
    if (await isServed(resource.version)) return "installed";
    return (await isServed()) ? "other-versions" : "uninstalled";
  } catch {
    return "unknown";
  }
}

/** Whether a CRD defines this kind, or `undefined` if the API server does not say. Never rejects. */
export function hasDefinition(api: ApiServer, resource: Resource): Promise<boolean | undefined> {
  return getDefinition(api, resource, acceptFor(true)).then(
    (definition) => definition !== undefined,
    () => undefined,
  );
}

async function getDefinition(
  api: ApiServer,
  resource: Resource,
  accept?: string,
): Promise<{ spec?: { versions: { name: string }[] } } | undefined> {
  // The group of a CRD always has a dot.
  if (!resource.group.includes(".")) return undefined;
  const path = pathOf({ resource: CRDS, name: resourceName(resource) });
  const answer = await api.request({ path, accept }).catch(ignoring("NotFound"));
  return answer && JSON.parse(answer.text);
}
