import { setTimeout as sleep } from "node:timers/promises";
import { Agent, type Dispatcher, ProxyAgent } from "undici";
import { ApiError, type ApiFailure, abridged, type FailureCause, messageOf } from "../kube/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Access } from "./access.ts";
import { type CredentialSource, createCredentials } from "./credentials.ts";
import { readLines } from "./lines.ts";

export interface ApiRequest {
  /** Default: GET. */
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  accept?: string;
  /** The `etag` of an earlier answer. If that still holds, the answer is an empty 304. */
  ifNoneMatch?: string | undefined;
  contentType?: string;
  body?: string;
  /** For a request, how long it may take. For a watch, how long it may be silent. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Asked just before each try: a write must not go out once its run has been fenced. */
  mayProceed?(): boolean;
}

/** Text in and text out, over connections that are kept open. Every failure is an `ApiError`. */
export interface ApiServer {
  request(request: ApiRequest): Promise<{ status: number; text: string; etag?: string | undefined }>;
  /** Yields an empty group once the watch is open, and then the lines as they arrive. */
  watch(request: ApiRequest): AsyncIterable<string[]>;
  close(): Promise<void>;
}

const REQUEST_TIMEOUT_MS = 40_000;
const TRIES = 5;
const MAX_CAUSES = 50;

/** Failures of connecting, after which a write surely did not happen. */
const NEVER_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_.*|.*CERT.*|UNABLE_TO_VERIFY.*)$/;

/** Throws at once if the kubeconfig cannot be used. The server itself is not contacted yet. */
export async function connect(
  source: CredentialSource,
  onWarning?: (header: string, path: string) => void,
): Promise<ApiServer> {
  const credentials = createCredentials(source);
  await credentials();
  let pool: { access: Access; identity: string; dispatcher: Dispatcher } | undefined;

  function dispatcherFor(access: Access): Dispatcher {
    if (pool?.access === access) return pool.dispatcher;
    const { tls, proxy } = access;
    const identity = JSON.stringify([tls, proxy]);
    if (pool?.identity === identity) {
      pool.access = access;
      return pool.dispatcher;
    }
    void pool?.dispatcher.close().catch(() => {});
    // HTTP/1.1 gives each watch a connection of its own, so a large list cannot stall one.
    const shared = { allowH2: false, keepAliveTimeout: 30_000 };
    const connect = Object.fromEntries(Object.entries(tls).filter(([, value]) => value !== undefined));
    const dispatcher = proxy
      ? new ProxyAgent({ ...shared, uri: proxy, requestTls: connect })
      : new Agent({ ...shared, connect });
    pool = { access, identity, dispatcher };
    return dispatcher;
  }

  async function open(request: ApiRequest): Promise<Dispatcher.ResponseData> {
    const { method = "GET", timeoutMs = REQUEST_TIMEOUT_MS, body, signal, ifNoneMatch } = request;
    const giveUpAt = performance.now() + Math.min(timeoutMs, REQUEST_TIMEOUT_MS) / 4;
    const query = new URLSearchParams(
      Object.entries(request.query ?? {}).filter((pair): pair is [string, string] => Boolean(pair[1])),
    );
    let rejected: Access | undefined;

    for (let tries = 1; ; tries++) {
      const access = await credentials(rejected).catch((error: unknown) => {
        throw new ApiError({ code: 0, reason: "Unavailable", message: messageOf(error) });
      });
      if (request.mayProceed?.() === false)
        throw new ApiError({ code: 0, reason: "Unavailable", message: "the run is over" });
      const response = await dispatcherFor(access).request({
        origin: access.server.origin,
        path: `${access.server.pathname.replace(/\/$/, "")}${request.path}${query.size > 0 ? `?${query}` : ""}`,
        headers: {
          ...access.headers,
          "user-agent": "outrigger-relay",
          accept: request.accept ?? "application/json",
          ...(ifNoneMatch && { "if-none-match": ifNoneMatch }),
          ...(body !== undefined && { "content-type": request.contentType ?? "application/json" }),
        },
        method,
        body,
        signal,
        headersTimeout: timeoutMs,
        bodyTimeout: timeoutMs,
      });
      for (const header of [response.headers.warning ?? []].flat()) onWarning?.(header, request.path);
      if (response.statusCode < 300 || (ifNoneMatch && response.statusCode === 304)) return response;

      const failure = failureOf(
        response.statusCode,
        await response.body.text(),
        response.headers["retry-after"],
        method,
      );
      // Both are turned away before anything is done, so even a write can be sent again.
      if (failure.code === 401 && !rejected) rejected = access;
      else if (
        failure.code === 429 &&
        failure.retryAfterMs !== undefined &&
        tries < TRIES &&
        performance.now() + failure.retryAfterMs < giveUpAt
      ) {
        await sleep(failure.retryAfterMs * (1 + Math.random() / 4), undefined, { signal });
      } else throw new ApiError(failure);
    }
  }

  function asApiError(error: unknown, { method = "GET" }: ApiRequest): ApiError {
    if (error instanceof ApiError) return error;
    const unknown = method !== "GET" && !NEVER_SENT.test(String((error as { code?: unknown }).code));
    const message = `no answer from the API server at ${pool?.access.server.origin}: ${messageOf(error)}`;
    return new ApiError({ code: 0, reason: unknown ? "UnknownOutcome" : "Unavailable", message });
  }

  return {
    async request(request) {
      try {
        const { statusCode, headers, body } = await open(request);
        return { status: statusCode, text: await body.text(), etag: headers.etag?.toString() };
      } catch (error) {
        throw asApiError(error, request);
      }
    },

    async *watch(request) {
      try {
        const { body } = await open(request);
        try {
          yield [];
          yield* readLines(body, 4 * LIMITS.objectSize);
        } finally {
          body.on("error", () => {}).destroy();
        }
      } catch (error) {
        // Silence may only mean that nothing has changed. Ending lets the caller watch again from where it was.
        if ((error as { code?: unknown }).code !== "UND_ERR_BODY_TIMEOUT") throw asApiError(error, request);
      }
    },

    close: async () => pool?.dispatcher.destroy(),
  };
}

interface Status {
  reason?: string;
  message?: string;
  details?: { name?: string; retryAfterSeconds?: number; causes?: FailureCause[] };
}

/** A failed response, or the Status in a watch's ERROR event. */
export function failureOf(code: number, text: string, retryAfter?: string | string[], method = "GET"): ApiFailure {
  let status: Status = {};
  try {
    status = JSON.parse(text) ?? {};
  } catch {
    // A proxy, or the server's own router, answers in plain text.
  }
  const seconds = Number(retryAfter ?? status.details?.retryAfterSeconds);
  const failure = {
    code,
    reason: status.reason || (code === 429 ? "TooManyRequests" : "Unknown"),
    message: abridged(
      String(status.message ?? `the API server answered ${code}: ${text.slice(0, 200).trim()}`),
      LIMITS.errorLength,
    ),
    retryAfterMs: seconds >= 0 ? seconds * 1000 : undefined,
    // A cause's message is left out, because it can quote a Secret's data.
    causes: status.details?.causes?.slice(0, MAX_CAUSES).map(({ reason, field }) => ({ reason, field })),
  };
  if (code === 401) return { ...failure, reason: "Unauthorized", message: "the API server rejects the credentials" };
  // A missing object is named in the details. A missing kind is not.
  if (code === 404 && !status.details?.name) return { ...failure, reason: "NotServed" };
  return method !== "GET" && (code === 502 || code === 504) ? { ...failure, reason: "UnknownOutcome" } : failure;
}
