import { Agent, type Dispatcher, ProxyAgent } from "undici";
import { readLines } from "../../apiserver/lines.ts";
import { STREAM_TYPE } from "../../protocol/batch.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Clock } from "../clock.ts";
import type { Log } from "../log.ts";
import { Rejection } from "./rejection.ts";
import { SILENCE_MS, Silence, SilenceWatch } from "./silence.ts";
import type { Uplink } from "./uplink.ts";

export interface Post {
  body: string;
  /** The longest that the whole exchange may take. */
  timeoutMs: number;
  /** How many times in a row a post of these items has been given up for its silence. Each doubles the patience. */
  silences: number;
  /** The response has begun, so the whole body has arrived. */
  onArrived(): void;
  onLine(line: string): void;
}

/** The slowest upload that is waited for, in characters a millisecond. It is a quarter of a megabit a second. */
export const SLOWEST_UPLOAD = 32;
/** Cloudflare keeps an idle connection for 400 s. Without one, each change on a quiet cluster pays for TCP and TLS. */
const KEEP_CONNECTION_MS = 300_000;

/** Makes the signed POSTs to the Worker, reads their answers line by line, and notices a connection that has died. */
export class Poster {
  readonly #uplink: Uplink;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #inFlight = new Set<AbortController>();
  #pool: Dispatcher;
  /** A gateway holds responses back until they end, so silence says nothing about a connection. */
  #buffered = false;
  #closed = false;

  constructor(uplink: Uplink, clock: Clock, log: Log) {
    this.#uplink = uplink;
    this.#clock = clock;
    this.#log = log;
    this.#pool = createPool(uplink);
  }

  /** Resolves when the response has ended. It throws a `Rejection`, a `Silence` or the network's own error. */
  async post(post: Post): Promise<void> {
    const pool = this.#pool;
    const abort = new AbortController();
    const cancel = this.#clock.after(post.timeoutMs + post.body.length / SLOWEST_UPLOAD, () =>
      abort.abort(new Error(`no answer within ${post.timeoutMs} ms`)),
    );
    const watch = this.#watchForSilence(post.silences, abort);
    this.#inFlight.add(abort);
    try {
      await this.#exchange(post, watch, abort.signal);
      this.#learnFrom(watch);
    } catch (error) {
      // Whatever broke this connection has most likely broken the idle ones too.
      if (!(error instanceof Rejection) && pool === this.#pool) this.dropIdleConnections();
      throw error;
    } finally {
      cancel();
      watch.stop();
      this.#inFlight.delete(abort);
    }
  }

  /** Makes new connections from now on. Posts in flight go on. */
  dropIdleConnections(): void {
    if (this.#closed) return;
    this.#pool.close().catch(() => {});
    this.#pool = createPool(this.#uplink);
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const abort of this.#inFlight) abort.abort(new Error("the relay has stopped"));
    await this.#pool.destroy();
  }

  async #exchange(post: Post, watch: SilenceWatch, signal: AbortSignal): Promise<void> {
    const { body } = post;
    const { origin, pathname: path } = this.#uplink.urlOf("events");
    const headers = { ...(await this.#uplink.headersFor(body)), "content-type": STREAM_TYPE };
    watch.heard(body.length / SLOWEST_UPLOAD);
    const response = await this.#pool.request({ origin, path, method: "POST", headers, body, signal });
    // A login page answers 200 too.
    if (response.statusCode !== 200 || response.headers["content-type"] !== STREAM_TYPE) {
      throw new Rejection(response.statusCode, await response.body.text(), response.headers);
    }
    post.onArrived();
    watch.heard();
    async function* chunks(): AsyncIterable<Uint8Array> {
      for await (const chunk of response.body) {
        watch.heard();
        yield chunk;
      }
    }
    for await (const lines of readLines(chunks(), LIMITS.bodyBytes)) for (const line of lines) post.onLine(line);
  }

  #watchForSilence(silences: number, abort: AbortController): SilenceWatch {
    const patienceMs = this.#buffered ? undefined : SILENCE_MS * 2 ** Math.min(silences, 10);
    return new SilenceWatch(this.#clock, patienceMs, () =>
      abort.abort(new Silence(`the connection was silent for ${patienceMs} ms`)),
    );
  }

  #learnFrom({ overdue, listenedMs }: SilenceWatch): void {
    if (listenedMs < SILENCE_MS) return;
    if (overdue && !this.#buffered) {
      this.#log("warn", "a gateway seems to hold the Worker's answers back; `outrigger doctor --platform` can tell");
    }
    this.#buffered = overdue;
  }
}

function createPool({ ca, proxy }: Uplink): Dispatcher {
  const shared = {
    // With HTTP/1.1 each stream of acknowledgements has a connection of its own, and a slow one holds up no other.
    allowH2: false,
    keepAliveTimeout: KEEP_CONNECTION_MS,
    headersTimeout: 0,
    bodyTimeout: 0,
  };
  // TCP's own keepalives stop an address translator from forgetting an idle connection.
  const connect = { ...(ca && { ca }), keepAliveInitialDelay: 30_000 };
  return proxy
    ? new ProxyAgent({ ...shared, uri: proxy, requestTls: connect, proxyTls: connect })
    : new Agent({ ...shared, connect });
}
