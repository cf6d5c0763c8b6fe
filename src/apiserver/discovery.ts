import { isApiError } from "../kube/errors.ts";
import { type Resource, resourceName } from "../kube/kind.ts";
import type { DiscoverCall, Reply } from "../protocol/calls.ts";
import type { Frame } from "../protocol/frames.ts";
import type { ApiServer } from "./api-server.ts";
import { refusal } from "./paths.ts";

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
}

interface Group {
  versions?: { version: string }[];
}

/**
 * Finds out where the cluster serves a kind. A kind that was found is remembered until `forget` is called. One that was
 * not is asked for again each time, which is how a new CRD is noticed without permission to watch CRDs.
 */
export class Discovery {
  readonly #api: ApiServer;
  /** By the path of their group and version. Only what the cluster serves gets here, and that bounds it. */
  readonly #served = new Map<string, Resource[]>();
  readonly #asking = new Map<string, Promise<unknown>>();

  constructor(api: ApiServer) {
    this.#api = api;
  }

  async answer({ group = "", version, kind }: DiscoverCall): Promise<Frame<Reply>> {
    if (kind === undefined) return { head: {}, body: JSON.stringify(await this.#namespaced()) };
    if (!/^([a-z0-9][a-z0-9.-]{0,252})?$/.test(group) || !/^[a-z0-9][a-z0-9-]{0,62}$/.test(version ?? "v1")) {
      throw refusal(`${JSON.stringify(`${group}/${version}`)} is not an API version`);
    }
    for (const one of version === undefined ? await this.#versionsOf(group) : [version]) {
      const found = await this.#find(group, one, kind);
      if (found) return { head: {}, body: JSON.stringify(found) };
    }
    return { head: {}, body: "" };
  }

  /** Call this when a resource turns out not to be served any more. */
  forget({ group, version }: Resource): void {
    this.#served.delete(pathOfVersion(group, version));
  }

  async #find(group: string, version: string, kind: string): Promise<Resource | undefined> {
    const path = pathOfVersion(group, version);
    const known = this.#served.get(path)?.find((resource) => resource.kind === kind);
    if (known) return known;
    const { resources = [] } = (await this.#get<ResourceList>(path)) ?? {};
    const served = resources
      .filter(({ name }) => !name.includes("/"))
      .map(({ name, kind, namespaced }) => ({ group, version, kind, plural: name, namespaced }));
    if (served.length > 0) this.#served.set(path, served);
    return served.find((resource) => resource.kind === kind);
  }

  /** The kinds that are deleted with a Namespace, each in one version. */
  async #namespaced(): Promise<Resource[]> {
    const { groups = [] } = (await this.#get<{ groups?: (Group & { name: string })[] }>("/apis")) ?? {};
    const lists = [{ name: "", versions: [{ version: "v1" }] }, ...groups].flatMap(({ name: group, versions = [] }) =>
      versions.map(async ({ version }) => {
        const { resources = [] } = (await this.#get<ResourceList>(pathOfVersion(group, version))) ?? {};
        return resources
          .filter(({ namespaced, verbs = [] }) => namespaced && verbs.includes("list") && verbs.includes("delete"))
          .map(({ name, kind }) => ({ group, version, kind, plural: name, namespaced: true }));
      }),
    );
    // A group names the version that it prefers first.
    const all = (await Promise.all(lists)).flat().reverse();
    return [...new Map(all.map((one) => [resourceName(one), one])).values()];
  }

  async #versionsOf(group: string): Promise<string[]> {
    if (group === "") return ["v1"];
    return ((await this.#get<Group>(`/apis/${group}`))?.versions ?? []).map(({ version }) => version);
  }

  /** Gives `undefined` for a 404. Those who ask at the same time share one request. */
  #get<T>(path: string): Promise<T | undefined> {
    const asking =
      this.#asking.get(path) ??
      this.#api
        .request({ path })
        .then(
          ({ text }) => JSON.parse(text),
          (error: unknown) => {
            if (!isApiError(error) || error.code !== 404) throw error;
          },
        )
        .finally(() => this.#asking.delete(path));
    this.#asking.set(path, asking);
    return asking as Promise<T | undefined>;
  }
}

function pathOfVersion(group: string, version: string): string {
  return group ? `/apis/${group}/${version}` : `/api/${version}`;
}
