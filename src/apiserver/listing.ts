import { ApiError, isApiError } from "../kube/errors.ts";
import { parseJson } from "../kube/json.ts";
import { resourceName } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { formatSelector, type LabelRequirement } from "../kube/selector.ts";
import type { ApiRequest, ApiServer } from "./api-server.ts";
import { type Entry, entryOf, type Form } from "./entry.ts";
import { acceptFor, pathOf } from "./paths.ts";
import { explained } from "./unserved.ts";

/** Some of the objects of one kind. */
export interface Selection extends Form {
  namespace?: string | undefined;
  labels?: readonly LabelRequirement[] | undefined;
  fieldSelector?: string | undefined;
  /** The caller knows why the kind is not served, so a 404 is not worth the two requests that would explain it. */
  isKnownUnserved?: boolean;
}

interface Page {
  metadata: { resourceVersion?: string; continue?: string };
  items: KubeObject[] | null;
}

const PAGE_ITEMS = 500;
/** A parsed page of this size dies young. Larger ones reach the old heap, and leave the relay's process larger. */
const PAGE_SIZE = 512 * 1024;

export function requestFor(selection: Selection, query: ApiRequest["query"]): ApiRequest {
  const { resource, namespace, labels, fieldSelector, metadataOnly, index = [] } = selection;
  return {
    path: pathOf({ resource, namespace }),
    query: { labelSelector: formatSelector(labels), fieldSelector, ...query },
    accept: acceptFor(metadataOnly && index.every((path) => path.startsWith("metadata.")), !query?.watch),
  };
}

/**
 * One consistent list, read in pages. `keep` gives the entry to hold on to, if any, and may throw to end the list.
 * The version is the point from which to watch.
 */
export async function listAll(
  api: ApiServer,
  selection: Selection,
  keep: (entry: Entry, version: string) => Entry | undefined = (entry) => entry,
  signal?: AbortSignal,
): Promise<{ entries: Entry[]; version: string }> {
  let entries: Entry[] = [];
  let token: string | undefined;
  let limit = PAGE_ITEMS / 5;
  for (let restarts = 0; ; ) {
    try {
      const { text } = await api.request({
        ...requestFor(selection, { limit: String(limit), continue: token }),
        signal,
      });
      const { items, metadata } = pageOf(text, selection);
      for (const item of items ?? []) {
        const entry = keep(entryOf(item, selection), metadata.resourceVersion ?? "");
        if (entry) entries.push(entry);
      }
      token = metadata.continue;
      if (!token) return { entries, version: metadata.resourceVersion ?? "" };
      // Parsing a page blocks everything else, so large objects get short pages.
      limit = Math.max(1, Math.min(PAGE_ITEMS, Math.floor((PAGE_SIZE * (items?.length || limit)) / text.length)));
    } catch (error) {
      // The token has expired. Going on with the replacement that the server offers would give an inconsistent list.
      if (!token || !isApiError(error) || error.code !== 410 || ++restarts > 3)
        throw selection.isKnownUnserved ? error : await explained(api, error, "list", selection.resource);
      [entries, token] = [[], undefined];
    }
  }
}

/** A proxy can answer 200 with JSON of its own. Taken for an empty list, that would prove every object deleted. */
function pageOf(text: string, { resource }: Selection): Page {
  const page = parseJson(text) as Partial<Page> | null;
  if (page?.items !== undefined) return { metadata: page.metadata ?? {}, items: page.items };
  const message = `the answer to a list of ${resourceName(resource)} is not a list; is a proxy in front of the API server?`;
  throw new ApiError({ code: 0, reason: "Unavailable", message });
}

/** The version that a watch must reach to have shown everything that has happened until now. */
export async function currentVersion(api: ApiServer, selection: Selection, signal?: AbortSignal): Promise<string> {
  const { resource, namespace } = selection;
  const { text } = await api.request({
    ...requestFor({ resource, namespace, metadataOnly: true, managers: [] }, { limit: "1" }),
    signal,
  });
  return pageOf(text, selection).metadata.resourceVersion ?? "";
}
