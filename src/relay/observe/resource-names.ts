import type { ApiServer } from "../../apiserver/api-server.ts";
import { groupVersions } from "../../apiserver/discovery.ts";
import type { Resource } from "../../kube/kind.ts";
import { cut } from "../../protocol/frames.ts";

/** The resource that kubectl would take a word for: a kind, a plural or a short name, perhaps followed by its group. */
export async function findResource(api: ApiServer, word: string): Promise<Resource> {
  const [name, named] = cut(word.toLowerCase(), ".");
  // Most words mean a kind of the core group, whose document is small.
  for (const group of named ? [named] : ["", undefined]) {
    const found = (await groupVersions(api, group))
      .flatMap(({ served }) => served)
      .find(({ names }) => names.includes(name));
    if (found) return found.resource;
  }
  throw new Error(`the cluster serves no kind called ${word}`);
}
