import { setTimeout as sleep } from "node:timers/promises";
import type { ApiServer } from "../apiserver/api-server.ts";
import { verbOf } from "../apiserver/writes.ts";
import { ApiError } from "../kube/errors.ts";
import { parseJson } from "../kube/json.ts";
import { type Resource, resourceName } from "../kube/kind.ts";
import type { ObjectKey } from "../kube/object.ts";
import type { Reply, WriteCall } from "../protocol/calls.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Hooks } from "../relay/options.ts";

/** A write that a controller is about to make. */
export interface PendingWrite {
  controller: string;
  /** The object being reconciled. */
  key: ObjectKey;
  verb: "create" | "update" | "patch" | "apply" | "delete";
  /** As kubectl names it: `pods`, `deployments.apps`. */
  resource: string;
  namespace: string | undefined;
  name: string | undefined;
  subresource: string | undefined;
  body: unknown;
  /** @internal */
  definition: Resource;
}

/** A call that a controller is about to make to something outside the cluster. */
export interface OutsideCall {
  controller: string;
  /** The object being reconciled. */
  key: ObjectKey;
  method: string;
}

/**
 * `lose-reply`: the write lands, and the run is told that its outcome is unknown. `cut-off`: it lands, and the run
 * gets no further. `stop`: the run ends without making it. A status: it fails with that code. A function runs first,
 * to race with it.
 */
export type WriteFault = "lose-reply" | "cut-off" | "stop" | { status: number; reason?: string } | (() => unknown);

export interface Faults {
  /** Stages a fault for the next write that matches. Resolves once it has struck. */
  onWrite(matches: (write: PendingWrite) => unknown, fault: WriteFault): Promise<PendingWrite>;
  /** Holds every watch event back for this long. 0 ends the delay, and `Infinity` lasts until then. */
  delayWatches(ms: number): void;
  /** Drops the staged faults that have not struck, and ends any delay. */
  clear(): void;
  /** @internal Takes charge of every write that matches, until the returned function is called. */
  intercept(matches: (write: PendingWrite) => unknown, interceptor: Interceptor): () => void;
  /** @internal Asks `loses` of every outside call whether its reply is lost, until the returned function is called. */
  interceptCalls(loses: (call: OutsideCall) => boolean): () => void;
  /** @internal Tells those who intercept calls of this one, and gives their answer. */
  losesReply(call: OutsideCall): boolean;
  /** @internal Holds back the watches of one resource, or of all, until the returned function is called. */
  holdWatches(resource?: string): () => void;
  /** @internal Whether any watch is being delayed or held. */
  lagging(): boolean;
}

/** `send` makes the write, with a fault if given one. */
export type Interceptor = (
  write: PendingWrite,
  send: (fault?: WriteFault) => Promise<Frame<Reply>>,
) => Promise<Frame<Reply>>;

export function describeWrite({
  head,
  body,
}: Frame<WriteCall>): Omit<PendingWrite, "controller" | "key" | "definition"> {
  const { resource, namespace, name, subresource } = head;
  return { verb: verbOf(head), resource: resourceName(resource), namespace, name, subresource, body: parseJson(body) };
}

/** The resource that an API path addresses, as kubectl names it. */
export function resourceAt(path: string): string {
  const [, group = "", plural = ""] =
    /^\/(?:api|apis\/([^/]+))\/[^/]+\/(?:namespaces\/[^/]+\/)?([^/]+)/.exec(path) ?? [];
  return resourceName({ group, plural });
}

const REASONS: Record<number, string> = {
  403: "Forbidden",
  404: "NotFound",
  409: "Conflict",
  422: "Invalid",
  429: "TooManyRequests",
};

async function sendWith(
  fault: WriteFault | undefined,
  proceed: () => Promise<Frame<Reply>>,
  cutOff: () => void,
): Promise<Frame<Reply>> {
  if (typeof fault === "object") {
    throw new ApiError({
      code: fault.status,
      reason: fault.reason ?? REASONS[fault.status] ?? "InternalError",
      message: `a staged ${fault.status}`,
    });
  }
  if (typeof fault !== "string") {
    await fault?.();
    return proceed();
  }
  if (fault !== "stop") await proceed().catch(() => {});
  if (fault === "lose-reply") throw new ApiError({ code: 0, reason: "UnknownOutcome", message: "the reply was lost" });
  cutOff();
  return { head: { fenced: true }, body: "" };
}

export function createFaults(): { faults: Faults; hooks: Hooks } {
  const staged = new Set<{ matches(write: PendingWrite): unknown; interceptor: Interceptor }>();
  const holds = new Set<{ resource: string | undefined }>();
  const callInterceptors = new Set<(call: OutsideCall) => boolean>();
  let delayMs = 0;

  const aroundWrite: Hooks["aroundWrite"] = (frame, { controller, key, cutOff }, proceed) => {
    if (staged.size === 0) return proceed();
    const write: PendingWrite = {
      ...describeWrite(frame),
      controller,
      key: { namespace: key.namespace, name: key.name },
      definition: frame.head.resource,
    };
    const found = [...staged].find(({ matches }) => matches(write));
    return found ? found.interceptor(write, (fault) => sendWith(fault, proceed, cutOff)) : proceed();
  };

  const losesReply: Faults["losesReply"] = (call) => [...callInterceptors].some((loses) => loses(call));

  const aroundFetch: Hooks["aroundFetch"] = async ({ method, safe }, run, proceed) => {
    if (!losesReply({ ...run, method })) return proceed();
    await proceed();
    throw new ApiError({ code: 0, reason: safe ? "Unavailable" : "UnknownOutcome", message: "the reply was lost" });
  };

  function addTo<T>(set: Set<T>, item: T): () => void {
    set.add(item);
    return () => void set.delete(item);
  }

  const wrapApi = (api: ApiServer): ApiServer => ({
    ...api,
    async *watch(request) {
      // Reading on while events wait keeps their delays from adding up.
      const iterator = api.watch(request)[Symbol.asyncIterator]();
      type Link = { at: number; result: IteratorResult<string[]>; next: Promise<Link> | undefined };
      const read = (): Promise<Link> => {
        const link = iterator
          .next()
          .then((result) => ({ at: Date.now(), result, next: result.done ? undefined : read() }));
        link.catch(() => {});
        return link;
      };
      const watched = resourceAt(request.path);
      const held = (): boolean => [...holds].some(({ resource = watched }) => resource === watched);
      for (let link = await read(); link.next; link = await link.next) {
        while ((Date.now() < link.at + delayMs || held()) && !request.signal?.aborted) await sleep(10);
        yield link.result.value as string[];
      }
    },
  });

  return {
    hooks: { aroundWrite, aroundFetch, wrapApi },
    faults: {
      onWrite: (matches, fault) =>
        new Promise((struck) => {
          const unstage = addTo(staged, {
            matches,
            interceptor(write, send) {
              unstage();
              return send(fault).finally(() => struck(write));
            },
          });
        }),
      intercept: (matches, interceptor) => addTo(staged, { matches, interceptor }),
      interceptCalls: (loses) => addTo(callInterceptors, loses),
      losesReply,
      holdWatches: (resource) => addTo(holds, { resource }),
      lagging: () => delayMs > 0 || holds.size > 0,
      delayWatches(ms) {
        delayMs = ms;
      },
      clear() {
        staged.clear();
        holds.clear();
        delayMs = 0;
      },
    },
  };
}
