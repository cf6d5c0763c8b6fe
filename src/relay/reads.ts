import { ApiError, isApiError } from "../kube/errors.ts";
import { parseJson } from "../kube/json.ts";
import { isSecret, resourceName } from "../kube/kind.ts";
import { formatKey, type KubeObject } from "../kube/object.ts";
import { implies } from "../kube/selector.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type Query, sameResource } from "../protocol/query.ts";
import type { ApiServer } from "./api-server.ts";
import { hasShown } from "./barriers.ts";
import { byKey, type Entry, entryOf, type Form, matches, metadataText, termOf } from "./entry.ts";
import type { Informer } from "./informer.ts";
import { explained, listAll } from "./listing.ts";
import { acceptFor, pathOf, refusal } from "./paths.ts";
import type { KeyState, Source } from "./state.ts";

export interface Found {
  key: string;
  text: string;
}

/** The full answer to a query from the cache, or `undefined` if the cache cannot vouch for one. */
export function readCached(key: KeyState, query: Query, maxSize: number = LIMITS.listSize): Found[] | undefined {
  for (const source of key.workload.sources) {
    const entries = answerFrom(source, key, query, maxSize);
    if (entries)
      return query.metadataOnly && !source.spec.metadataOnly
        ? entries.map((e) => ({ key: e.key, text: metadataText(e) }))
        : entries;
  }
  return undefined;
}

function answerFrom({ spec, informers }: Source, key: KeyState, query: Query, maxSize: number): Entry[] | undefined {
  const { resource, namespace, name } = query;
  if (!sameResource(spec.resource, resource) || spec.resource.version !== resource.version) return undefined;
  if (spec.metadataOnly && !query.metadataOnly) return undefined;
  if (namespace === undefined && resource.namespaced && spec.namespaces) return undefined;
  const covering = informers.filter(
    ({ selection }) => namespace === undefined || (selection.namespace ?? namespace) === namespace,
  );
  const usable = (informer: Informer): boolean =>
    informer.state === "unserved"
      ? spec.optional && !key.barriers?.has(informer)
      : informer.current && hasShown(key, informer);
  if (covering.length === 0 || !covering.every(usable)) return undefined;

  // What a selector leaves out may well exist.
  const complete = !spec.fieldSelector && implies(query.labels, spec.labels);
  if (name !== undefined) {
    const entry = covering[0]?.entries.get(formatKey({ namespace, name }));
    return entry ? (entry.text.length <= maxSize ? [entry] : undefined) : complete ? [] : undefined;
  }
  if (!complete || !(query.fields ?? []).every(({ path }) => spec.index.includes(path))) return undefined;

  const term = termOf(query);
  const found: Entry[] = [];
  let size = 0;
  for (const { entries, index } of covering) {
    for (const entry of term === undefined ? entries.values() : (index.get(term) ?? [])) {
      if (!matches(entry, query)) continue;
      size += entry.text.length;
      if (size > maxSize) return undefined;
      found.push(entry);
    }
  }
  return found.sort(byKey);
}

/** The namespaces to ask, one by one, or `[undefined]` for all. Throws where the relay's scope would hide something. */
export function namespacesFor(
  { resource, namespace, owner }: Query,
  scope: readonly string[] | undefined,
): readonly (string | undefined)[] {
  if (!scope || !resource.namespaced || (namespace !== undefined && scope.includes(namespace))) return [namespace];
  // A run can have made children nowhere else.
  if (namespace === undefined && owner !== undefined) return scope;
  throw refusal(
    `it is limited to ${scope.join(", ")}, and ${resourceName(resource)} in ${namespace ?? "all namespaces"} are outside that`,
  );
}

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
      throw explained(error, "get", resource);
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

export function revealsSecrets({ resource, metadataOnly, fields = [] }: Query): boolean {
  return isSecret(resource) && (!metadataOnly || fields.some(({ path }) => !path.startsWith("metadata.")));
}
