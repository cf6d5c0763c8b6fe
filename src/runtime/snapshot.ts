import { type Resource, resourceName } from "../kube/kind.ts";
import { parseKey } from "../kube/object.ts";
import { decodeFrame, textsOf } from "../protocol/frames.ts";
import { type Query, queryId } from "../protocol/query.ts";
import { SnapshotIndex } from "../protocol/run.ts";

/** What came with a delivery. Objects stay text until they are read. */
export interface Snapshot {
  readonly subject: SnapshotIndex["subject"];
  readonly object: string | undefined;
  readonly applied: ReadonlySet<string>;
  /** The full answer to a query, or `undefined` if the snapshot cannot give one. */
  answer(query: Query): readonly string[] | undefined;
  /** Forgets a kind, once the run has tried to write it. */
  drop(resource: Resource): void;
}

/** `self` is the query that the object itself answers. */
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

  for (const { query, keys } of head.reads) {
    const answer = texts.slice(next, next + keys.length);
    next += keys.length;
    remember(query, answer);
    if (query.name !== undefined) continue;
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
    drop: (resource) => void kinds.delete(resourceName(resource)),
  };
}
