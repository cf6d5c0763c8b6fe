// A handler's own writes wake its key, as in controller-runtime. Waiting for their watch events would cost a second
// delivery for every change. So the run calls the handler once more by itself, on the replies to those writes, and the
// relay then drops the events for exactly those versions.
import { metadataText, parseJson } from "../../kube/json.ts";
import { formatKey, type KubeObject, valuesAt } from "../../kube/object.ts";
import { controllerOf } from "../../kube/owner.ts";
import { meetsAll } from "../../kube/selector.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Query, refOf, sameResource } from "../../protocol/query.ts";
import type { Cause } from "../../protocol/run.ts";
import type { ClientSession } from "../client/session.ts";
import type { Stored, WriteLog } from "../client/write-log.ts";
import { type Answered, createSnapshot, type Snapshot } from "./snapshot.ts";

/** Why the handler must be called again: the events that its writes will wake it with. Empty if it need not be. */
export function causesOfSecondCall({ stored, isAccountedFor }: WriteLog): Cause[] {
  // The relay has reasons of its own to leave the matter to a later delivery. It then foretells no echo.
  if (!isAccountedFor || stored.some(({ echo }) => echo === undefined)) return [];
  const causes = new Map<string, Cause>();
  for (const { echo: type, kind, key } of stored) {
    if (type && type !== "quiet")
      causes.set(`${type} ${kind.kind} ${formatKey(key)}`, { type, kind: kind.kind, ...key });
  }
  return [...causes.values()].slice(0, LIMITS.causesPerRun);
}

/** What a first call knew, with its writes made. `undefined` if that does not include its own object, `self`. */
export function snapshotAfter(first: Snapshot, session: ClientSession, self: Query): Snapshot | undefined {
  const { written, fetched, applied, sources = [] } = session;
  const key = formatKey({ namespace: self.namespace, name: self.name ?? "" });
  const own = first.object && revised({ query: self, keys: [key], texts: [first.object] }, written);
  if (!own) return undefined;
  // Reads of other kinds always go to the API server.
  const gets = written.stored.flatMap(({ kind, key }): Answered[] => {
    if (!sources.some(({ watched }) => sameResource(watched, kind))) return [];
    return [{ query: { resource: refOf(kind), metadataOnly: kind.metadataOnly, ...key }, keys: [], texts: [] }];
  });
  const answers = [...first.answers, ...fetched, ...gets].flatMap((answer) => revised(answer, written) ?? []);
  return createSnapshot({ subject: first.subject, object: own.texts[0], applied, answers }, self);
}

/**
 * An answer as it is after the writes, or `undefined` if their replies do not tell. If it was fetched later, it may lose
 * somebody else's change, whose own event is still to wake the key.
 */
function revised(answer: Answered, written: WriteLog): Answered | undefined {
  const { query } = answer;
  if (!written.concerns(query)) return answer;
  if (answer.watched) return undefined;
  const texts = new Map(answer.keys.map((key, i) => [key, answer.texts[i] as string]));
  for (const [key, { stored }] of written.within(query)) {
    if (stored?.kind.version !== query.resource.version) return undefined;
    if (stored.kind.metadataOnly && !query.metadataOnly) return undefined;
    if (!isAmong(stored, query)) texts.delete(key);
    else texts.set(key, query.metadataOnly && !stored.kind.metadataOnly ? metadataText(stored.text) : stored.text);
  }
  // The relay's order: by namespace, then by name.
  const keys = [...texts.keys()].sort((a, b) => (a.replace("/", "\0") < b.replace("/", "\0") ? -1 : 1));
  return { query, keys, texts: keys.map((key) => texts.get(key) as string) };
}

function isAmong({ text }: Stored, { name, labels, owner, fields = [] }: Query): boolean {
  if (name !== undefined) return true;
  const object = parseJson(text) as KubeObject;
  return (
    (owner === undefined || owner === controllerOf(object)?.uid) &&
    meetsAll(labels, object.metadata.labels) &&
    fields.every(({ path, value }) => valuesAt(object, path).includes(value))
  );
}
