import { type Resource, resourceName } from "../../kube/kind.ts";
import { parseKey } from "../../kube/object.ts";
import { decodeFrame, textsOf } from "../../protocol/frames.ts";
import { type Query, queryId, sameResource } from "../../protocol/query.ts";
import { SnapshotIndex } from "../../protocol/run.ts";

/** The objects that came with a delivery, which answer a run's reads without a call. They stay text until read. */
export interface Snapshot {
  readonly subject: SnapshotIndex["subject"];
  readonly object: string | undefined;
  readonly applied: ReadonlySet<string>;
  /** The full answer to a query, or `undefined` if the snapshot cannot give one. */
  answer(query: Query): readonly string[] | undefined;
  /** The answer to a list that the relay watches for this key. Asking for it keeps that watch for the next run. */
  watchedAnswer(query: Query): readonly string[] | undefined;
  /** The lists that `watchedAnswer` has answered. */
  readonly usedWatches: ReadonlySet<Query>;
  /** A kind that the relay watches for this key, and that the cluster therefore serves. */
  watchedKind(type: Pick<Resource, "group" | "version" | "kind">): Resource | undefined;
  /** Forgets a kind, once the run has tried to write it. */
  drop(resource: Resource): void;
}

/** `self` is the query for the object being reconciled, so that a `get` of it is answered too. */
export function openSnapshot(body: string, self?: Query): Snapshot {
  const { head, body: rest } = decodeFrame(SnapshotIndex, body);
  const texts = textsOf(rest);
  let next = 0;
  const object = head.subject === "absent" ? undefined : texts[next++];
  const kinds = new Map<string, Map<string, readonly string[]>>();
  const remember = (query: Query, answer: readonly string[]): void => {
    const name = resourceName(query.resource);
    kinds.set(name, (kinds.get(name) ?? new Map()).set(queryId(query), answer));
  };

  const watchedLists = new Map<string, { query: Query; answer: readonly string[] }>();
  const usedWatches = new Set<Query>();

  for (const { query, keys, watched } of head.reads) {
    const answer = texts.slice(next, next + keys.length);
    next += keys.length;
    // A watched list must not answer ordinary reads: its objects lack the `managedFields` of former field managers.
    if (watched) {
      watchedLists.set(queryId(query), { query, answer });
      continue;
    }
    remember(query, answer);
    if (query.name !== undefined) continue;
    // A list also answers a `get` of each object in it.
    keys.forEach((key, i) => {
      remember(
        { resource: query.resource, metadataOnly: query.metadataOnly, ...parseKey(key) },
        answer.slice(i, i + 1),
      );
    });
  }
  if (self) remember(self, object ? [object] : []);

  return {
    subject: head.subject,
    object,
    applied: new Set(head.applied),
    answer: (query) => kinds.get(resourceName(query.resource))?.get(queryId(query)),
    usedWatches,
    watchedAnswer(query) {
      const list = watchedLists.get(queryId(query));
      if (list) usedWatches.add(list.query);
      return list?.answer;
    },
    watchedKind: ({ group, version, kind }) =>
      [...watchedLists.values()]
        .map(({ query }) => query.resource)
        .find((one) => one.group === group && one.version === version && one.kind === kind),
    drop(resource) {
      kinds.delete(resourceName(resource));
      for (const [id, { query }] of watchedLists) if (sameResource(query.resource, resource)) watchedLists.delete(id);
    },
  };
}
