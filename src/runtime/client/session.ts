import { isBuiltIn } from "../../kube/built-in.ts";
import { ApiError, isApiError } from "../../kube/errors.ts";
import { nestsDeeperThan, parseJson, stringifyJson } from "../../kube/json.ts";
import { isSecret, type Kind, resourceName } from "../../kube/kind.ts";
import { formatKey, type KubeObject, type ObjectKey } from "../../kube/object.ts";
import { type NamedOwner, OWNER_IN_DOUBT, type Reply, type WriteCall } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isPathSegment, type Query, queryId, refOf, sameResource } from "../../protocol/query.ts";
import type { SecretValues } from "../../protocol/secret-values.ts";
import type { Controller } from "../declare/controller.ts";
import type { MemoryShare } from "../run/memory-budget.ts";
import type { Answered, Snapshot } from "../run/snapshot.ts";
import type { Transport } from "../run/transport.ts";
import { readPages } from "./paged-read.ts";
import type { Target } from "./types.ts";
import { WriteLog } from "./write-log.ts";

/** No stored object has this resourceVersion. An apply that names it can create an object, but cannot change one. */
export const NO_SUCH_VERSION = "1";

export interface ClientSessionOptions {
  transport: Transport;
  snapshot?: Snapshot;
  /** Is told of the Secrets that are applied, since one that is unchanged never reaches the transport. */
  secrets?: SecretValues;
  /** What reads are counted against. Without it they never wait. */
  memory?: MemoryShare;
  sources?: Controller["sources"];
  /** Further kinds whose objects the client may be handed. */
  kinds?: readonly Kind[];
  /** The namespace of the object being reconciled. */
  namespace?: string | undefined;
  fieldManager: Controller["fieldManager"];
  /** The relay sends every write as a dry run. */
  dryRun?: boolean;
  /** Called before each write that is not `incidental`. If it returns a promise, the write waits, or fails with it. */
  beforeWrite?(write: Write): Promise<unknown> | undefined;
  /** The owners that the relay is to confirm before it sends a write, and what decides if it cannot. */
  ownersOf?(write: Write): { owners: NamedOwner[]; checkHere(): Promise<unknown> } | undefined;
}

export interface Write extends Pick<WriteCall, "verb" | "subresource" | "conditional" | "id" | "after"> {
  kind: Kind;
  key: Partial<ObjectKey>;
  body: unknown;
  fieldManager?: string | undefined;
  /** Marks bookkeeping, such as adding a finalizer. It skips `beforeWrite`, and takes no place in an ordered group. */
  incidental?: boolean;
  /** `beforeWrite` has been awaited already. */
  prepared?: boolean;
  /** The stored object that the body was made from, if it is known. */
  before?: KubeObject | undefined;
}

/** What the client's methods share during one run: what was read, what was written, and the way to the relay. */
export interface ClientSession extends ClientSessionOptions {
  /** Reads of watched kinds, for the relay to track and to put in the next snapshot. */
  readonly reads: Map<string, Query>;
  /** Fingerprints of the applies that this run found or left in place. */
  readonly applied: Set<string>;
  readonly written: WriteLog;
  /** The relay's answers to reads of watched kinds, as many as a snapshot would have room for. */
  readonly fetched: Answered[];
  read(kind: Kind, query: Omit<Query, "resource" | "metadataOnly">, live?: boolean): Promise<KubeObject[]>;
  /** An object's metadata from the API server, with all its `managedFields`. It is neither tracked nor remembered. */
  peek(kind: Kind, key: Partial<ObjectKey>): Promise<KubeObject | undefined>;
  write(write: Write): Promise<KubeObject>;
  /** Parses an object that came from the cluster, and remembers it. */
  receive(kind: Kind, text: string): KubeObject;
  /** The newest version that this run has seen, untouched by whatever the controller did to its own copy. */
  lastSeen(object: KubeObject): KubeObject | undefined;
  /** The kind of an object, metadata-only if the object is. */
  kindOf(object: KubeObject): Kind;
  /** A kind that is declared, or that this run has met, in any version. */
  findKind(type: Pick<Kind, "group" | "kind">): Kind | undefined;
  keyOf(kind: Kind, target: Target | Partial<ObjectKey>): Partial<ObjectKey>;
}

export function createSession(options: ClientSessionOptions): ClientSession {
  const { transport, snapshot, sources = [] } = options;
  const declared = [...(options.kinds ?? []), ...sources.map(({ watched }) => watched as Kind)];
  const kinds = new Map(declared.map((kind) => [`${kind.apiVersion}/${kind.kind}`, kind]));
  const written = new WriteLog();
  let roomForFetched: number = LIMITS.snapshotSize;
  /** By uid, the newest text of each object, and whether it is more than metadata. */
  const seen = new Map<string, { text: string; whole: boolean }>();
  const seenAsMetadata = new Set<string>();

  const session: ClientSession = {
    ...options,
    reads: new Map(),
    applied: new Set(),
    written,
    fetched: [],

    async read(kind, where, live) {
      const query: Query = { resource: refOf(kind), metadataOnly: kind.metadataOnly, ...where };
      // No object can have such a name.
      if (![query.namespace, query.name].every((part) => part === undefined || isPathSegment(part))) return [];
      const isWatched = sources.some(({ watched }) => sameResource(watched, kind));
      if (isWatched) session.reads.set(queryId(query), query);
      const isStale = live || written.concerns(query);
      const answer = isStale ? undefined : snapshot?.answer(query);
      if (answer) return answer.map((text) => session.receive(kind, text));

      const texts = await readPages(transport, { op: "read", query, live: isStale, whole: live }, options.memory);
      const objects = texts.map((text) => session.receive(kind, text));
      const size = texts.reduce((sum, text) => sum + text.length, 0);
      if (isWatched && !live && size <= roomForFetched) {
        roomForFetched -= size;
        session.fetched.push({ query, texts, keys: objects.map(({ metadata }) => formatKey(metadata)) });
      }
      return objects;
    },

    async peek(kind, { namespace, name }) {
      const query = { resource: refOf(kind), metadataOnly: true, namespace, name };
      const { body } = await transport.call({ op: "read", query, live: true, whole: true });
      return body ? (parseJson(body) as KubeObject) : undefined;
    },

    async write(write) {
      const {
        kind,
        key,
        body,
        fieldManager = options.fieldManager.name,
        incidental,
        prepared,
        before,
        ...call
      } = write;
      const text = bodyText(body);
      const preparing = incidental || prepared ? undefined : options.beforeWrite?.(write);
      if (preparing) await preparing;
      snapshot?.drop(kind);
      const noteOutcome = written.begin(kind, key);
      const { metadataOnly } = kind;
      const head = { op: "write", resource: refOf(kind), ...key, fieldManager, metadataOnly, ...call } as const;
      const guard = incidental ? undefined : options.ownersOf?.(write);
      const reply = await sendGuarded(transport, head, text, guard).catch(async (error: unknown) => {
        if (isApiError(error) && error.reason !== "UnknownOutcome" && error.code < 500) noteOutcome("refused");
        // The write may have happened, or somebody else's has: either way what was seen is out of date.
        const uid = (body as Partial<KubeObject>).metadata?.uid;
        if (uid) seen.delete(uid);
        throw (await missingSubresource(session, write, error)) ?? error;
      });
      const isObject = call.verb !== "delete" && (call.subresource ?? "status") === "status";
      if (!isObject) return parseJson(reply.body || "{}") as KubeObject;
      const form = isSecret(kind) ? { ...kind, metadataOnly: true } : kind;
      const object = session.receive(form, reply.body);
      const { namespace, name, resourceVersion: version } = object.metadata;
      noteOutcome({ kind: form, key: { namespace, name }, version, text: reply.body, echo: reply.head.echo });
      return object;
    },

    receive(kind, text) {
      const object = parseJson(text) as KubeObject;
      const name = `${kind.apiVersion}/${kind.kind}`;
      if (!kind.metadataOnly || !kinds.has(name)) kinds.set(name, kind);
      if (kind.metadataOnly) seenAsMetadata.add(object.metadata.uid);
      seen.set(object.metadata.uid, { text, whole: !kind.metadataOnly });
      return object;
    },

    lastSeen({ metadata }) {
      const last = seen.get(metadata.uid);
      return last?.whole ? (parseJson(last.text) as KubeObject) : undefined;
    },

    kindOf(object) {
      const kind = kinds.get(`${object.apiVersion}/${object.kind}`);
      if (!kind) throw new TypeError(`${object.kind} is not declared, and this run has not read or written one`);
      // An object that was read as metadata has only `apiVersion`, `kind` and `metadata`.
      const metadataOnly = seenAsMetadata.has(object.metadata.uid) && Object.keys(object).length === 3;
      return { ...kind, metadataOnly, fields: metadataOnly ? undefined : kind.fields };
    },

    findKind: (type) => [...kinds.values()].find(({ group, kind }) => group === type.group && kind === type.kind),

    keyOf(kind, target) {
      const given = typeof target === "string" ? { name: target } : "metadata" in target ? target.metadata : target;
      if (!kind.namespaced) return { name: given.name };
      const namespace = ("namespace" in given ? given.namespace : undefined) ?? options.namespace;
      if (namespace === undefined) throw new TypeError(`${kind.kind} ${given.name ?? ""} needs a namespace`);
      return { namespace, name: given.name };
    },
  };
  return session;
}

async function sendGuarded(
  transport: Transport,
  call: WriteCall,
  text: string,
  guard: ReturnType<NonNullable<ClientSessionOptions["ownersOf"]>>,
): Promise<Frame<Reply>> {
  try {
    return await transport.call({ ...call, owners: guard?.owners }, text);
  } catch (error) {
    if (!guard || !isApiError(error, OWNER_IN_DOUBT)) throw error;
    await guard.checkHere();
    // The relay came to the owners only after the write before this one in its group had succeeded.
    return transport.call({ ...call, id: undefined, after: undefined }, text);
  }
}

/** Changes an object's metadata. Throws `Conflict` if `live` is out of date. */
export function amend(
  session: ClientSession,
  kind: Kind,
  live: KubeObject,
  change: object,
  { incidental = false } = {},
): Promise<KubeObject> {
  const { namespace, name, resourceVersion } = live.metadata;
  const body = { metadata: { resourceVersion, ...change } };
  return session.write({ verb: "merge", kind, key: { namespace, name }, body, conditional: true, incidental });
}

/** The API server answers a write to a subresource that a kind lacks as if the object were gone. This looks whether it is. */
async function missingSubresource(session: ClientSession, write: Write, error: unknown): Promise<ApiError | undefined> {
  const { kind, key, subresource, before } = write;
  if ((subresource !== "status" && subresource !== "scale") || !isApiError(error, "NotFound", "NotServed")) return;
  const found = await session.peek(kind, key).catch(() => undefined);
  if (!found || (before && before.metadata.uid !== found.metadata.uid)) return;
  const fix =
    subresource === "status" && !isBuiltIn(kind)
      ? ": add it to the CRD, or declare the kind with `crd: { statusSubresource: false }` and use applyStatus or updateStatus"
      : "";
  const message = `${resourceName(kind)} has no ${subresource} subresource${fix}`;
  return new ApiError({ code: 404, reason: "NotServed", message });
}

function bodyText(body: unknown): string {
  const text = stringifyJson(body);
  if (text.length > LIMITS.objectSize) {
    const message = `the body has ${text.length} characters, and the limit is ${LIMITS.objectSize}`;
    throw new ApiError({ code: 413, reason: "RequestEntityTooLarge", message });
  }
  if (nestsDeeperThan(text, LIMITS.jsonDepth)) {
    throw new ApiError({ code: 400, reason: "BadRequest", message: `the body nests deeper than ${LIMITS.jsonDepth}` });
  }
  return text;
}
