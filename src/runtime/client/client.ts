import { ignoring, isApiError, SchemaError } from "../../kube/errors.ts";
import { parseJson } from "../../kube/json.ts";
import { isSecret, type Kind, keepsStatusInline, metadataOf, validate } from "../../kube/kind.ts";
import { mergePatchBetween } from "../../kube/merge-patch.ts";
import { formatKey, type KubeObject, type ObjectKey } from "../../kube/object.ts";
import { refOf, sameResource } from "../../protocol/query.ts";
import { applySet } from "../apply-set/apply-set.ts";
import type { ObjectManifest } from "../apply-set/manifest.ts";
import { need } from "../declare/declaration.ts";
import { redactingSet } from "../observe/redaction.ts";
import { apply, bodyOf } from "./apply.ts";
import { addFinalizer, removeFinalizers } from "./finalizers.ts";
import { inOrder } from "./in-order.ts";
import { listQuery } from "./list-query.ts";
import { retryOnConflict } from "./retry.ts";
import type { ClientSession } from "./session.ts";
import { applyStatus, replaceInlineStatus, withSameStatus } from "./status.ts";
import type { Client, Target, WriteOptions } from "./types.ts";

const POD = { group: "", version: "v1", apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true } as Kind;

export function createClient(session: ClientSession): Client {
  function named(kind: Kind, target: Target): Partial<ObjectKey> {
    const key = session.keyOf(kind, target);
    // Without a name, a get would be a list, and a delete would take the whole collection.
    if (typeof key.name !== "string") throw new TypeError(`a ${kind.kind} needs a name`);
    return key;
  }

  /** A Secret's reply has no data, so the caller's own copy supplies it. */
  const completed = <T>(object: T, reply: KubeObject): T => ({ ...(hasOnlyMetadata(reply) && object), ...reply }) as T;
  const hasOnlyMetadata = (reply: KubeObject): boolean => reply.kind === "Secret" && reply.apiVersion === "v1";

  const client: Client = {
    async get(kind, target, { live } = {}) {
      const key = named(kind, target);
      // It would otherwise look absent, though the caller may have meant its own namespace, or any.
      need(key.namespace !== "", `cannot get ${kind.kind} ${key.name} in the namespace "": name one, or leave it out`);
      const [object] = await session.read(kind, key, live);
      return object && validate(kind, object);
    },

    async list(kind, options = {}) {
      const objects = await session.read(kind, listQuery(session, kind, options), options.live);
      return objects.flatMap((object) => {
        try {
          return [validate(kind, object)];
        } catch (error) {
          if (options.skipInvalid && error instanceof SchemaError) return [];
          throw error;
        }
      });
    },

    async create(kind, draft, { owner, fieldManager } = {}) {
      const body = bodyOf(session, kind, draft as object, owner);
      const key = { namespace: body.metadata.namespace, name: body.metadata.name };
      return (await session.write({ verb: "create", kind, key, body, fieldManager, conditional: true })) as never;
    },

    async update(object, options = {}) {
      const kind = session.kindOf(object);
      if (kind.metadataOnly) {
        throw new TypeError(
          `${kind.kind} ${formatKey(object.metadata)} was read as metadata, and updating it would erase the rest: use edit or patch`,
        );
      }
      const body = bodyOf(session, kind, object);
      const conditional = body.metadata.resourceVersion !== undefined;
      const before = session.lastSeen(object);
      const key = named(kind, object);
      return completed(
        object,
        await session.write({ verb: "update", kind, key, body, before, conditional, ...writeOptions(options) }),
      );
    },

    async patch(kind, target, body, options = {}) {
      const verb = Array.isArray(body) ? "json" : options.strategic ? "strategic" : "merge";
      const conditional = Boolean((body as Partial<KubeObject>).metadata?.resourceVersion);
      return (await session.write({
        verb,
        kind,
        key: named(kind, target),
        body,
        conditional,
        ...writeOptions(options),
      })) as never;
    },

    apply: (kind, wanted, options = {}) => apply(session, kind, wanted, options) as never,

    applySet: (name, objects, options) =>
      redactingSet(session.secrets, objects, () =>
        applySet(session, name, objects as readonly ObjectManifest[], options),
      ),

    applyStatus: (object, status, options) => applyStatus(session, object, status, options?.fieldManager) as never,

    async updateStatus(object, status, options) {
      const unchanged = withSameStatus(session, object, status);
      if (unchanged) return unchanged as never;
      if (keepsStatusInline(session.kindOf(object))) {
        return replaceInlineStatus(session, object, status, options?.fieldManager) as never;
      }
      return client.update({ ...object, status }, { ...options, subresource: "status" });
    },

    async edit<T extends KubeObject>(object: T, change: (copy: T) => unknown, options: WriteOptions = {}) {
      const kind = session.kindOf(object) as Kind<T>;
      let current: T | undefined = object;
      return retryOnConflict(async () => {
        const before = current ?? (await client.get(kind, object, { live: true }));
        current = undefined;
        if (before?.metadata.uid !== object.metadata.uid) return undefined;
        const after = structuredClone(before);
        await change(after);
        const patch = mergePatchBetween(before, after);
        if (Object.keys(patch).length === 0) return before;
        const { resourceVersion } = before.metadata;
        const body = { ...patch, metadata: { ...(patch.metadata as object), resourceVersion } };
        const write = {
          verb: "merge",
          kind,
          key: named(kind, object),
          body,
          before: session.lastSeen(object),
          conditional: true,
          ...writeOptions(options),
        } as const;
        const reply = await session.write(write).catch(ignoring("NotFound"));
        return reply && completed(after, reply);
      }, 10);
    },

    async delete(kind, target, options = {}) {
      const implied = typeof target === "object" && "metadata" in target ? target.metadata.uid : undefined;
      const { uid = implied, resourceVersion, propagationPolicy = "Background", gracePeriodSeconds } = options;
      const body = { preconditions: { uid, resourceVersion }, propagationPolicy, gracePeriodSeconds };
      try {
        await session.write({ verb: "delete", kind, key: named(kind, target), body });
        return true;
      } catch (error) {
        if (isApiError(error, "NotFound")) return false;
        // Another object has taken the name, so the one that was read is gone.
        if (implied && !options.uid && !resourceVersion && isApiError(error, "Conflict")) return false;
        throw error;
      }
    },

    async prune(kind, { owner, keep = [], labels }) {
      // Without an owner, the list below would hold every object of the kind, and they would all be deleted.
      need(owner, `to prune ${kind.plural}, pass their owner`);
      const inOwners = (target: Target) =>
        typeof target === "string" ? { namespace: owner.metadata.namespace, name: target } : target;
      const kept = new Set(keep.map((target) => formatKey(named(kind, inOwners(target)) as ObjectKey)));
      const watched = session.sources?.find((source) => sameResource(source.watched, kind))?.watched;
      // Read the children as they are watched, whole or as metadata, so that the snapshot can answer.
      const whole = watched && !watched.metadataOnly && !isSecret(kind);
      const children = await session.read(
        whole ? watched : metadataOf(kind),
        listQuery(session, kind, { owner, labels }),
      );
      const unwanted = children.filter(({ metadata }) => !metadata.deletionTimestamp && !kept.has(formatKey(metadata)));
      const deleted = await Promise.all(unwanted.map((child) => client.delete(kind, child)));
      return unwanted.filter((_, i) => deleted[i]);
    },

    addFinalizer: async (object, finalizer, options) =>
      completed(object, await addFinalizer(session, object, finalizer, options?.fieldManager)),

    removeFinalizer: (object, finalizer) => removeFinalizers(session, object, [finalizer]),

    inOrder: (...steps) =>
      inOrder(
        session,
        steps.map((step) => async (ordered: ClientSession) => step(createClient(ordered))),
      ) as never,

    async getSubresource(kind, target, subresource) {
      const query = { resource: refOf(kind), ...named(kind, target) };
      return parseJson((await session.transport.call({ op: "read", query, subresource, live: true })).body);
    },

    async podLog(pod, options = {}) {
      const { tailLines = 0, sinceSeconds = 0 } = options;
      if (![tailLines, sinceSeconds].every(Number.isSafeInteger))
        throw new TypeError("tailLines and sinceSeconds must be whole numbers");
      const query = { resource: refOf(POD), ...named(POD, pod) };
      const { body } = await session.transport.call({
        op: "read",
        query,
        subresource: "log",
        log: options,
        live: true,
      });
      return JSON.parse(body) as string;
    },

    createSubresource: async (kind, target, subresource, body) =>
      session.write({ verb: "create", kind, key: named(kind, target), subresource, body }),
  };
  return client;
}

/** Only the options that go to the relay, whatever else the caller's object holds. */
function writeOptions({ fieldManager, subresource }: WriteOptions): WriteOptions {
  return { fieldManager, subresource };
}
