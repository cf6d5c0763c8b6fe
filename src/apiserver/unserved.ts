// A 404 that names no object says only that this server does not serve that path now. A missing CRD, a version that
// is switched off, a wrong declaration and a proxy all give the same answer. This module tells them apart.
import { ApiError, isApiError } from "../kube/errors.ts";
import { type Resource, resourceName } from "../kube/kind.ts";
import type { ApiServer } from "./api-server.ts";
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

interface ServedResource {
  name: string;
  kind: string;
  namespaced: boolean;
}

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
  const served = await servedIn(api, resource.group, resource.version).catch(() => []);
  const match = served.find(({ name }) => name === resource.plural);
  if (match && match.namespaced !== resource.namespaced) return wrongScope(resource);
  const namesake = served.find(({ name, kind }) => kind === resource.kind && !name.includes("/"));
  if (!match && namesake) {
    return refusal(`the plural of ${resource.kind} is ${namesake.name}, and its declaration says ${resource.plural}`);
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
    const versions = await versionsServing(api, resource);
    if (versions.length === 0) return "uninstalled";
    return versions.includes(resource.version) ? "installed" : "other-versions";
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
  try {
    const path = pathOf({ resource: CRDS, name: resourceName(resource) });
    return JSON.parse((await api.request({ path, accept })).text);
  } catch (error) {
    if (isApiError(error, "NotFound")) return undefined;
    throw error;
  }
}

async function versionsServing(api: ApiServer, { group, plural }: Resource): Promise<string[]> {
  const serving: string[] = [];
  for (const version of group === "" ? ["v1"] : await versionsOf(api, group)) {
    if ((await servedIn(api, group, version)).some(({ name }) => name === plural)) serving.push(version);
  }
  return serving;
}

async function versionsOf(api: ApiServer, group: string): Promise<string[]> {
  const { text } = await api.request({ path: "/apis" });
  const { groups } = JSON.parse(text) as { groups: { name: string; versions: { version: string }[] }[] };
  return groups.find(({ name }) => name === group)?.versions.map(({ version }) => version) ?? [];
}

async function servedIn(api: ApiServer, group: string, version: string): Promise<ServedResource[]> {
  const { text } = await api.request({ path: group ? `/apis/${group}/${version}` : `/api/${version}` });
  return [...(JSON.parse(text) as { resources: ServedResource[] }).resources];
}
