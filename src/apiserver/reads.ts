import { ApiError, isApiError } from "../kube/errors.ts";
import { parseJson } from "../kube/json.ts";
import { resourceName } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Query } from "../protocol/query.ts";
import type { ApiServer } from "./api-server.ts";
import { byKey, type Entry, entryOf, type Form, matches } from "./entry.ts";
import { listAll } from "./listing.ts";
import { acceptFor, pathOf } from "./paths.ts";
import { explained } from "./unserved.ts";

/** Answers a get or a list from the API server. A list asks each of `namespaces`, where `undefined` means all. */
export async function readLive(
  api: ApiServer,
  query: Query,
  managers: Form["managers"],
  namespaces: readonly (string | undefined)[] = [query.namespace],
): Promise<Entry[]> {
  const { resource, metadataOnly, name, labels } = query;
  if (name !== undefined) {
    try {
      const { text } = await api.request({ path: pathOf(query), accept: acceptFor(metadataOnly) });
      return [entryOf(parseJson(text) as KubeObject, { resource, metadataOnly, managers })];
    } catch (error) {
      if (isApiError(error, "NotFound")) return [];
      throw await explained(api, error, "get", resource);
    }
  }

  let size = 0;
  const keep = (entry: Entry): Entry | undefined => {
    if (!matches(entry, query)) return undefined;
    size += entry.text.length;
    if (size <= LIMITS.listSize) return entry;
    const message = `the list of ${resourceName(resource)} is over ${LIMITS.listSize} characters: narrow it, or list metadata only`;
    throw new ApiError({ code: 413, reason: "RequestEntityTooLarge", message });
  };
  const index = query.fields?.map(({ path }) => path);
  const lists = await Promise.all(
    namespaces.map((namespace) => listAll(api, { resource, namespace, metadataOnly, labels, index, managers }, keep)),
  );
  return lists.flatMap(({ entries }) => entries).sort(byKey);
}
