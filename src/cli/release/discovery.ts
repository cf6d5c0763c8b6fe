import type { ApiServer } from "../../apiserver/api-server.ts";
import { messageOf } from "../../kube/errors.ts";
import { type Resource, resourceName } from "../../kube/kind.ts";

interface Group {
  name: string;
  /** In order of preference. */
  versions: { version: string }[];
}

interface Served {
  name: string;
  kind: string;
  namespaced: boolean;
  verbs?: string[];
}

export interface Discovery {
  resources: Resource[];
  /** Groups whose server did not answer, as happens with aggregated APIs. */
  failed: { group: string; error: string }[];
}

/** Every kind that can be listed and patched, each in one version. */
export async function discover(api: ApiServer): Promise<Discovery> {
  const get = async <T>(path: string): Promise<T> => JSON.parse((await api.request({ path })).text) as T;
  const { groups } = await get<{ groups: Group[] }>("/apis");
  const resources = new Map<string, Resource>();
  const failed: Discovery["failed"] = [];
  for (const { name: group, versions } of [{ name: "", versions: [{ version: "v1" }] }, ...groups]) {
    for (const { version } of versions) {
      try {
        const list = await get<{ resources: Served[] }>(group ? `/apis/${group}/${version}` : `/api/${version}`);
        for (const { name: plural, kind, namespaced, verbs = [] } of list.resources) {
          const name = resourceName({ group, plural });
          if (resources.has(name) || plural.includes("/") || !verbs.includes("list") || !verbs.includes("patch"))
            continue;
          resources.set(name, { group, version, kind, plural, namespaced });
        }
      } catch (error) {
        failed.push({ group, error: messageOf(error) });
      }
    }
  }
  return { resources: [...resources.values()], failed };
}
