import type { ApiServer } from "../../apiserver/api-server.ts";
import type { Resource } from "../../kube/kind.ts";
import { cut } from "../../protocol/frames.ts";

/** Gives every group's resources in one answer. It is stable since Kubernetes 1.30. */
const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

interface Served {
  resource: string;
  singularResource?: string;
  shortNames?: string[];
  scope: string;
  responseKind?: { kind: string };
}

/** Groups and their versions are in order of preference. */
interface GroupList {
  items?: { metadata: { name?: string }; versions?: { version: string; resources?: Served[] }[] }[];
}

/** The resource that kubectl would take a word for: a kind, a plural or a short name, perhaps followed by its group. */
export async function findResource(api: ApiServer, word: string): Promise<Resource> {
  const [name, wantedGroup] = cut(word.toLowerCase(), ".");
  for (const path of wantedGroup ? ["/apis"] : ["/api", "/apis"]) {
    const { items = [] } = JSON.parse((await api.request({ path, accept: AGGREGATED })).text) as GroupList;
    for (const { metadata, versions = [] } of items) {
      const group = metadata.name ?? "";
      if (wantedGroup && wantedGroup !== group) continue;
      for (const { version, resources = [] } of versions) {
        const found = resources.find((served) => namesOf(served).includes(name));
        if (!found) continue;
        const kind = found.responseKind?.kind ?? "";
        return { group, version, kind, plural: found.resource, namespaced: found.scope === "Namespaced" };
      }
    }
  }
  throw new Error(`the cluster serves no kind called ${word}`);
}

function namesOf({ resource, singularResource, shortNames = [], responseKind }: Served): (string | undefined)[] {
  return [resource, singularResource, responseKind?.kind.toLowerCase(), ...shortNames];
}
