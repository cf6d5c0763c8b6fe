import type { Resource } from "../../kube/kind.ts";
import { parseKey } from "../../kube/object.ts";
import { decodeFrame, textsOf } from "../../protocol/frames.ts";
import { type Query, queryId, sameResource } from "../../protocol/query.ts";
import { SnapshotIndex, type UsedWatch } from "../../protocol/run.ts";

/** The full answer to a query: the `namespace/name` and the text of each object. */
export interface Answered {
  query: Query;
  keys: readonly string[];
  texts: readonly string[];
  /** The relay watches this list for the key. */
  watched?: boolean | undefined;
  /** With `watched`: the marks of its settled objects, and how many objects the answer lacks. */
  settled?: readonly string[] | undefined;
  lacks?: number | undefined;
}

/** The objects that came with a delivery, which answer a run's reads without a call. They stay text until read. */
export interface Snapshot {
  readonly subject: SnapshotIndex["subject"];
  readonly object: string | undefined;
  readonly applied: ReadonlySet<string>;
  readonly answers: readonly Answered[];
  /** The full answer to a query, or `undefined` if the snapshot cannot give one. It shows none of the run's writes. */
  answer(query: Query): readonly string[] | undefined;
  /**
   * The answer to a list that the relay watches for this key. Asking for it keeps that watch for the next run. `spared`
   * counts the settled objects that the caller can do without.
   */
  watchedAnswer(query: Query, spared?: number): readonly string[] | undefined;
  /** The lists that `watchedAnswer` has answered, and those that the run has marks for. */
  readonly usedWatches: Set<UsedWatch>;
  /** A kind that the relay watches for this key, and that the cluster therefore serves. */
  watchedKind(type: Pick<Resource, "group" | "version" | "kind">): Resource | undefined;
  /** Forgets the watched lists of a kind, once the run has tried to write it. */
  drop(resource: Resource): void;
}

/** `self` is the query for the object being reconciled, so that a `get` of it is answered too. */
export function openSnapshot(body: string, self?: Query): Snapshot {
  const { head, body: rest } = decodeFrame(SnapshotIndex, body);
  const texts = textsOf(rest);
  let next = 0;
  const object = head.subject === "absent" ? undefined : texts[next++];
  const answers = head.reads.map((read) => {
    next += read.keys.length;
    return { ...read, texts: texts.slice(next - read.keys.length, next) };
  });
  return createSnapshot({ subject: head.subject, object, applied: new Set(head.applied), answers }, self);
}

export function createSnapshot(
  parts: Pick<Snapshot, "subject" | "object" | "applied" | "answers">,
  self?: Query,
): Snapshot {
  const { object, answers } = parts;
  const byQuery = new Map<string, readonly string[]>();
  const remember = (query: Query, answer: readonly string[]): void => void byQuery.set(queryId(query), answer);
  const watchedLists = new Map<string, { query: Query; answer: readonly string[]; lacks: number }>();
  const usedWatches = new Set<UsedWatch>();

  for (const { query, keys, texts: answer, watched, lacks = 0 } of answers) {
    // A watched list must not answer ordinary reads: its objects lack the `managedFields` of former field managers.
    if (watched) {
      watchedLists.set(queryId(query), { query, answer, lacks });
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
    ...parts,
    answer: (query) => byQuery.get(queryId(query)),
    usedWatches,
    watchedAnswer(query, spared = 0) {
      const list = watchedLists.get(queryId(query));
      if (!list || list.lacks > spared) return undefined;
      usedWatches.add(list.query);
      return list.answer;
    },
    watchedKind: ({ group, version, kind }) =>
      [...watchedLists.values()]
        .map(({ query }) => query.resource)
        .find((one) => one.group === group && one.version === version && one.kind === kind),
    drop(resource) {
      for (const [id, { query }] of watchedLists) if (sameResource(query.resource, resource)) watchedLists.delete(id);
    },
  };
}
