import { LIMITS } from "../protocol/limits.ts";
import { fromBase64, toBase64 } from "../protocol/signing.ts";
import type { Context } from "./context.ts";
import type { Transport } from "./transport.ts";

export interface OutsideOptions {
  transport: Transport;
  /** The origins that the cluster's owner lets the relay call. */
  origins: readonly string[];
  signal: AbortSignal;
  dryRun: boolean;
  beforeSideEffect(): Promise<void> | undefined;
}

/** The context's `fetch`. Messages name the origin alone, since the rest of a URL may hold a secret. */
export function createFetch({
  transport,
  origins,
  signal,
  dryRun,
  beforeSideEffect,
}: OutsideOptions): Context["fetch"] {
  return async (address, { ca, safe: marked, signal: callers, ...init } = {}) => {
    const url = new URL(address);
    const request = new Request(url, { ...(init as RequestInit), redirect: "manual" });
    const { method } = request;
    const safe = marked === true || method === "GET" || method === "HEAD";
    const relayed = origins.includes(url.origin);
    if (ca && !relayed) {
      throw new Error(
        `a Worker cannot trust a private CA: give the relay --allow-origin ${url.origin} to call it from there`,
      );
    }
    if (!safe && dryRun)
      throw new Error(`dry run: not sending ${method} to ${url.origin}; mark the call safe if it changes nothing`);
    if (!safe) await beforeSideEffect();
    const either = callers ? AbortSignal.any([signal, callers]) : signal;

    if (!relayed) {
      // The relay fences its own calls. This one goes around it, so ask first whether the run is still current.
      await transport.confirm();
      transport.spend();
      return fetch(request, { signal: either });
    }

    const bytes = new Uint8Array(await request.arrayBuffer());
    if (bytes.length > LIMITS.fetchBytes)
      throw new RangeError(`a call through the relay may send ${LIMITS.fetchBytes} bytes`);
    either.throwIfAborted();
    const call = { op: "fetch", url: url.href, method, headers: [...request.headers], ca, safe } as const;
    const { head, body } = await untilAborted(
      transport.call({ ...call, headers: [...call.headers] }, toBase64(bytes)),
      either,
    );
    return new Response(body ? fromBase64(body) : null, { status: head.status, headers: head.headers });
  };
}

/** Settles as `work` does, or rejects as soon as the signal is aborted. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
