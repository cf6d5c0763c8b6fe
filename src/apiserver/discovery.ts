// Which kinds a cluster serves, from its aggregated discovery documents. Callers take a kind that is missing here for
// one that has no objects, so whatever leaves that in doubt throws.
import { ApiError, isApiError } from "../kube/errors.ts";
import { type Resource, resourceName } from "../kube/kind.ts";
import type { DiscoverCall, Reply } from "../protocol/calls.ts";
import type { Frame } from "../protocol/frames.ts";
import type { ApiServer } from "./api-server.ts";
import { pathOfVersion } from "./paths.ts";

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

export interface Served {
  resource: Resource;
  verbs: string[];
  /** All that kubectl calls it, in lower case. */
  names: string[];
  subresources: string[];
}

export interface GroupVersion {
  group: string;
  version: string;
  /** Its own server does not answer, as happens with aggregated APIs. So `served` may be incomplete or outdated. */
  stale: boolean;
  served: Served[];
}

interface GroupList {
  items?: { metadata: { name?: string }; versions?: { version: string; freshness?: string; resources?: Listed[] }[] }[];
}

interface Listed {
  resource: string;
  singularResource?: string;
  shortNames?: string[];
  scope: string;
  responseKind?: { kind: string };
  verbs?: string[];
  subresources?: { subresource: string }[];
}

/**
 * One of the two documents. That of a large cluster takes megabytes, so it is kept, and each look asks only whether it
 * has changed. Those who look at the same time share one request.
 */
class Document {
  readonly #api: ApiServer;
  readonly #path: string;
  #last: { etag: string | undefined; versions: GroupVersion[] } | undefined;
  #asking: Promise<GroupVersion[]> | undefined;

  constructor(api: ApiServer, path: string) {
    this.#api = api;
    this.#path = path;
  }

  read(): Promise<GroupVersion[]> {
    this.#asking ??= this.#ask().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  async #ask(): Promise<GroupVersion[]> {
    const request = { path: this.#path, accept: AGGREGATED, ifNoneMatch: this.#last?.etag };
    const { status, text, etag } = await this.#api.request(request);
    if (status !== 304 || !this.#last) this.#last = { etag, versions: parseDocument(text) };
    return this.#last.versions;
  }
}

function parseDocument(text: string): GroupVersion[] {
  const { items } = JSON.parse(text) as GroupList;
  if (!items?.length) throw unavailable("discovery lists no API group; is a proxy in front of the API server?");
  return items.flatMap(({ metadata: { name: group = "" }, versions = [] }) =>
    versions.map(({ version, freshness, resources = [] }) => ({
      group,
      version,
      stale: freshness === "Stale",
      served: resources.map((listed) => servedOf(group, version, listed)),
    })),
  );
}

function servedOf(group: string, version: string, listed: Listed): Served {
  const { resource: plural, singularResource, shortNames = [], verbs = [], subresources = [] } = listed;
  const kind = listed.responseKind?.kind ?? "";
  return {
    resource: { group, version, kind, plural, namespaced: listed.scope === "Namespaced" },
    verbs,
    names: [plural, singularResource ?? plural, kind.toLowerCase(), ...shortNames],
    subresources: subresources.map(({ subresource }) => subresource),
  };
}

const documents = new WeakMap<ApiServer, Record<"core" | "named", Document>>();

/** The versions of one group or of all, in the cluster's order of preference. */
export async function groupVersions(api: ApiServer, group?: string): Promise<GroupVersion[]> {
  const both = documents.get(api) ?? { core: new Document(api, "/api"), named: new Document(api, "/apis") };
  documents.set(api, both);
  if (group === undefined) return (await Promise.all([both.core.read(), both.named.read()])).flat();
  return (await both[group ? "named" : "core"].read()).filter((one) => one.group === group);
}

/** All that a group serves, in one version or in any. */
export async function servedIn(api: ApiServer, group: string, version?: string): Promise<Served[]> {
  if (version === undefined) return complete(await groupVersions(api, group)).flatMap(({ served }) => served);
  const path = pathOfVersion({ group, version });
  const look = async () => complete((await groupVersions(api, group)).filter((one) => one.version === version))[0];
  const listed = await look();
  if (listed) return listed.served;
  // An API server that has just started does not list everything yet. Only the version's own 404 shows that it is absent.
  try {
    await api.request({ path });
  } catch (error) {
    if (isApiError(error) && error.code === 404) return [];
    throw error;
  }
  const added = await look();
  if (!added) throw unavailable(`discovery does not list ${group}/${version} yet`);
  return added.served;
}

/** The kinds that allow all these verbs, each in the version that its group prefers. */
export function kindsAllowing(versions: readonly GroupVersion[], ...verbs: string[]): Resource[] {
  const all = versions.flatMap(({ served }) => served).filter((one) => verbs.every((verb) => one.verbs.includes(verb)));
  return [...Map.groupBy(all, ({ resource }) => resourceName(resource)).values()].flatMap(
    ([preferred]) => preferred?.resource ?? [],
  );
}

function complete(versions: GroupVersion[]): GroupVersion[] {
  const stale = versions.find((one) => one.stale);
  if (stale)
    throw unavailable(`the server of ${stale.group}/${stale.version} does not answer, so its kinds are unknown`);
  return versions;
}

function unavailable(message: string): ApiError {
  return new ApiError({ code: 503, reason: "ServiceUnavailable", message });
}

/**
 * Answers the `discover` calls of runs. A kind that was found is remembered until `forget` is called. One that was not
 * is looked for again each time, which is how a new CRD is noticed without permission to watch CRDs.
 */
export class Discovery {
  readonly #api: ApiServer;
  /** Only what the cluster serves gets here, and that bounds it. */
  readonly #found = new Map<string, Resource>();

  constructor(api: ApiServer) {
    this.#api = api;
  }

  async answer({ group = "", version, kind }: DiscoverCall): Promise<Frame<Reply>> {
    const answer = await (kind === undefined ? this.#deletedWithNamespace() : this.#find(group, version, kind));
    return { head: {}, body: answer ? JSON.stringify(answer) : "" };
  }

  /** Call this when a resource turns out not to be served any more. */
  forget({ group, version, kind }: Resource): void {
    this.#found.delete(`${group}/${version}/${kind}`);
  }

  async #find(group: string, version: string | undefined, kind: string): Promise<Resource | undefined> {
    const found =
      this.#found.get(`${group}/${version}/${kind}`) ??
      (await servedIn(this.#api, group, version)).find(({ resource }) => resource.kind === kind)?.resource;
    if (found) this.#found.set(`${group}/${found.version}/${kind}`, found);
    return found;
  }

  async #deletedWithNamespace(): Promise<Resource[]> {
    return kindsAllowing(complete(await groupVersions(this.#api)), "list", "delete").filter((one) => one.namespaced);
  }
}
