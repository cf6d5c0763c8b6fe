import { ApiError } from "../kube/errors.ts";
import { nestsDeeperThan, parseJson, stringifyJson } from "../kube/json.ts";
import { isSecret, type Kind, resourceName } from "../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../kube/object.ts";
import type { WriteCall } from "../protocol/calls.ts";
import { textsOf } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import { isPathSegment, type Query, queryId, refOf, sameResource } from "../protocol/query.ts";
import type { Target } from "./client-types.ts";
import type { Controller } from "./controller.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Transport } from "./transport.ts";

export interface SessionOptions {
  transport: Transport;
  snapshot?: Snapshot;
  sources?: Controller["sources"];
  /** Further kinds whose objects the client may be handed. */
  kinds?: readonly Kind[];
  /** The namespace of the object being reconciled. */
  namespace?: string | undefined;
  fieldManager: Controller["fieldManager"];
  /** Awaited before a write that is a side effect, if it returns a promise. */
  beforeWrite?(kind: Kind, key: Partial<ObjectKey>): Promise<void> | undefined;
}

export interface Write extends Pick<WriteCall, "verb" | "subresource" | "conditional" | "id" | "after"> {
  kind: Kind;
  key: Partial<ObjectKey>;
  body: unknown;
  fieldManager?: string | undefined;
  /** Bookkeeping, such as a finalizer: no side effect, and no step of an ordered group. */
  incidental?: boolean;
}

/** What the client's methods share during one run: what was read, what was written, and the way to the relay. */
export interface Session extends SessionOptions {
  /** Reads of watched kinds, for the relay to track and to put in the next snapshot. */
  readonly reads: Map<string, Query>;
  /** Fingerprints of the applies that this run found or left in place. */
  readonly applied: Set<string>;
  read(kind: Kind, query: Omit<Query, "resource" | "metadataOnly">, live?: boolean): Promise<KubeObject[]>;
  write(write: Write): Promise<KubeObject>;
  /** Parses an object that came from the cluster, and remembers it. */
  receive(kind: Kind, text: string): KubeObject;
  /** The newest version that this run has seen, untouched by whatever the controller did to its own copy. */
  lastSeen(object: KubeObject): KubeObject | undefined;
  /** The kind of an object, metadata-only if the object is. */
  kindOf(object: KubeObject): Kind;
  keyOf(kind: Kind, target: Target | Partial<ObjectKey>): Partial<ObjectKey>;
}

export function createSession(options: SessionOptions): Session {
  const { transport, snapshot, sources = [] } = options;
  const declared = [...(options.kinds ?? []), ...sources.map(({ watched }) => watched as Kind)];
  const kinds = new Map(declared.map((kind) => [`${kind.apiVersion}/${kind.kind}`, kind]));
  const written = new Set<string>();
  const seen = new Map<string, { text: string; whole: boolean }>();
  const seenAsMetadata = new Set<string>();

  const session: Session = {
    ...options,
    reads: new Map(),
    applied: new Set(),

    async read(kind, where, live) {
      const query: Query = { resource: refOf(kind), metadataOnly: kind.metadataOnly, ...where };
      if (![query.namespace, query.name].every((part) => part === undefined || isPathSegment(part))) return [];
      if (sources.some(({ watched }) => sameResource(watched, kind))) session.reads.set(queryId(query), query);
      const answer = live ? undefined : snapshot?.answer(query);
      if (answer) return answer.map((text) => session.receive(kind, text));

      const objects: KubeObject[] = [];
      let cursor: number | undefined;
      do {
        const call = { op: "read", query, live: live || written.has(resourceName(kind)), whole: live, cursor } as const;
        const { head, body } = await transport.call(call);
        for (const text of textsOf(body)) objects.push(session.receive(kind, text));
        cursor = head.cursor;
      } while (cursor !== undefined);
      return objects;
    },

    async write({ kind, key, body, fieldManager = options.fieldManager.name, incidental, ...call }) {
      const text = bodyText(body);
      const preparing = incidental ? undefined : options.beforeWrite?.(kind, key);
      if (preparing) await preparing;
      snapshot?.drop(kind);
      written.add(resourceName(kind));
      const { metadataOnly } = kind;
      const head = { op: "write", resource: refOf(kind), ...key, fieldManager, metadataOnly, ...call } as const;
      const reply = await transport.call(head, text).catch((error: unknown) => {
        // The write may have happened, or somebody else's has: either way what was seen is out of date.
        const uid = (body as Partial<KubeObject>).metadata?.uid;
        if (uid) seen.delete(uid);
        throw error;
      });
      const isObject = call.verb !== "delete" && (call.subresource ?? "status") === "status";
      if (!isObject) return parseJson(reply.body || "{}") as KubeObject;
      return session.receive(isSecret(kind) ? { ...kind, metadataOnly: true } : kind, reply.body);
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
      const metadataOnly = seenAsMetadata.has(object.metadata.uid) && Object.keys(object).length === 3;
      return { ...kind, metadataOnly, fields: metadataOnly ? undefined : kind.fields };
    },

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
