import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../kube/errors.ts";
import { parseJson } from "../kube/json.ts";
import { resourceName } from "../kube/kind.ts";
import type { ApiServer } from "../relay/api-server.ts";
import type { Hooks } from "../relay/options.ts";

/** A write that a controller is about to make. */
export interface PendingWrite {
  controller: string;
  verb: "create" | "update" | "patch" | "apply" | "delete";
  /** As kubectl names it: `pods`, `deployments.apps`. */
  resource: string;
  namespace: string | undefined;
  name: string | undefined;
  subresource: string | undefined;
  body: unknown;
}

/**
 * `lose-reply`: the write lands, and the run is told that its outcome is unknown. `cut-off`: it lands, and the run
 * gets no further. A status: it fails with that code. A function runs first, to race with it.
 */
export type WriteFault = "lose-reply" | "cut-off" | { status: number; reason?: string } | (() => unknown);

export interface Faults {
  /** Stages a fault for the next write that matches. Resolves once it has struck. */
  onWrite(matches: (write: PendingWrite) => unknown, fault: WriteFault): Promise<PendingWrite>;
  /** Holds every watch event back for this long. 0 ends the delay, and `Infinity` lasts until then. */
  delayWatches(ms: number): void;
  /** Drops the staged faults that have not struck, and ends any delay. */
  clear(): void;
}

const REASONS: Record<number, string> = {
  403: "Forbidden",
  404: "NotFound",
  409: "Conflict",
  422: "Invalid",
  429: "TooManyRequests",
};

export function createFaults(): { faults: Faults; hooks: Hooks } {
  const staged = new Set<{
    matches(write: PendingWrite): unknown;
    fault: WriteFault;
    struck(write: PendingWrite): void;
  }>();
  let delayMs = 0;

  const aroundWrite: Hooks["aroundWrite"] = async ({ head, body }, run, proceed) => {
    if (staged.size === 0) return proceed();
    const { verb, namespace, name, subresource } = head;
    const write: PendingWrite = {
      controller: run.controller,
      verb: verb === "merge" || verb === "json" || verb === "strategic" ? "patch" : verb,
      ...{ resource: resourceName(head.resource), namespace, name, subresource, body: parseJson(body) },
    };
    const found = [...staged].find(({ matches }) => matches(write));
    if (!found) return proceed();
    staged.delete(found);
    const { fault } = found;
    try {
      if (typeof fault === "object") {
        throw new ApiError({
          code: fault.status,
          reason: fault.reason ?? REASONS[fault.status] ?? "InternalError",
          message: `a staged ${fault.status}`,
        });
      }
      if (typeof fault === "function") {
        await fault();
        return await proceed();
      }
      await proceed().catch(() => {});
      if (fault === "lose-reply")
        throw new ApiError({ code: 0, reason: "UnknownOutcome", message: "the reply was lost" });
      run.cutOff();
      return { head: { fenced: true }, body: "" };
    } finally {
      found.struck(write);
    }
  };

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
      for (let link = await read(); link.next; link = await link.next) {
        while (Date.now() < link.at + delayMs && !request.signal?.aborted) await sleep(10);
        yield link.result.value as string[];
      }
    },
  });

  return {
    hooks: { aroundWrite, wrapApi },
    faults: {
      onWrite: (matches, fault) => new Promise((struck) => staged.add({ matches, fault, struck })),
      delayWatches(ms) {
        delayMs = ms;
      },
      clear() {
        staged.clear();
        delayMs = 0;
      },
    },
  };
}
