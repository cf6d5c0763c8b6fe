import { Agent, ProxyAgent } from "undici";
import { messageOf } from "../kube/errors.ts";
import { decodeFrame, encodeFrame } from "../protocol/frames.ts";
import { LIMITS, PROTOCOL } from "../protocol/limits.ts";
import type { Manifest } from "../protocol/manifest.ts";
import { Answer, type BatchHead, type BatchItem, STREAM_TYPE } from "../protocol/webhook.ts";
import { readLines } from "./lines.ts";
import type { Log } from "./log.ts";
import { Rejection, retryDelay, type Uplink } from "./uplink.ts";

/** Posts deliveries and mappings to the Worker in signed batches. */
export interface Webhook {
  /** Never rejects. An item that was not answered gets a `lost` acknowledgement with the fault `webhook`. */
  send(item: BatchItem, body: string, timeoutMs: number): Promise<Answer>;
  /** Asks whether the manifest is still the Worker's. */
  check(): void;
  /** The hub says that the cluster's record has reached this revision. */
  heard(revision: number): void;
  /** Sends nothing for a moment, because the Worker's side is overloaded. */
  ease(): void;
  /** Ends a backoff, because the Worker is evidently back. */
  resume(): void;
  /** False while backing off. */
  readonly open: boolean;
  readonly problem: string | undefined;
  readonly lastAnsweredAt: number;
  close(): Promise<void>;
}

export interface WebhookOptions {
  uplink: Uplink;
  log: Log;
  origins: string[];
  manifest(): Manifest | undefined;
  onManifest(manifest: Manifest): void;
  onOpen(): void;
}

interface Item {
  line: string;
  timeoutMs: number;
  resolve(answer: Answer): void;
}

const CHECK_TIMEOUT_MS = 15_000;
const EASE_MS = 500;

export function createWebhook({ uplink, log, origins, manifest, onManifest, onOpen }: WebhookOptions): Webhook {
  const url = uplink.urlOf("events");
  // HTTP/1.1: a stream of acknowledgements stays open for as long as its slowest run, and must hold up no other.
  const shared = { allowH2: false, keepAliveTimeout: 4000, headersTimeout: 0, bodyTimeout: 0 };
  const connect = uplink.ca ? { ca: uplink.ca } : {};
  const dispatcher = uplink.proxy
    ? new ProxyAgent({ ...shared, uri: uplink.proxy, requestTls: connect, proxyTls: connect })
    : new Agent({ ...shared, connect });
  let batch: Item[] = [];
  let size = 0;
  let failures = 0;
  let revision = 0;
  let closed = false;
  let resting: NodeJS.Timeout | undefined;

  const self = {
    open: true,
    problem: undefined as string | undefined,
    lastAnsweredAt: 0,

    send: (item: BatchItem, body: string, timeoutMs: number) =>
      new Promise<Answer>((resolve) => {
        const line = encodeFrame(item, body);
        if (batch.length >= LIMITS.batchItems || size + line.length > LIMITS.batchTarget) flush();
        if (batch.length === 0) process.nextTick(flush);
        batch.push({ line, timeoutMs, resolve });
        size += line.length;
      }),

    check(): void {
      if (!resting && !closed) void post([]);
    },

    heard(latest: number): void {
      revision = latest;
      if (latest !== manifest()?.revision) self.check();
    },

    ease: () => rest(EASE_MS * (1 + Math.random())),

    resume(): void {
      clearTimeout(resting);
      resting = undefined;
      self.check();
    },

    async close(): Promise<void> {
      closed = true;
      clearTimeout(resting);
      await dispatcher.destroy();
    },
  };

  function flush(): void {
    if (batch.length > 0) void post(batch);
    batch = [];
    size = 0;
  }

  /** Only an empty batch goes out after a rest, so an outage costs one small request at a time. */
  function rest(ms: number): void {
    if (resting || closed) return;
    self.open = false;
    resting = setTimeout(self.resume, ms);
  }

  async function post(items: Item[]): Promise<void> {
    const known = manifest();
    const head: BatchHead = {
      protocol: PROTOCOL,
      code: known?.code,
      revision: Math.max(revision, known?.revision ?? 0),
      origins,
    };
    // Naming a revision whose manifest we lack must not pass for having it.
    if (head.revision !== known?.revision) head.code = undefined;
    const body = encodeFrame(head) + items.map(({ line }) => line).join("");
    const unanswered = new Set(items);
    for (const item of items) item.line = "";
    const abort = new AbortController();
    const timeoutMs = Math.max(CHECK_TIMEOUT_MS, ...items.map((item) => item.timeoutMs));
    const timer = setTimeout(() => abort.abort(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
    let outdated = false;

    try {
      const headers = { ...(await uplink.headersFor(body)), "content-type": STREAM_TYPE };
      const response = await dispatcher.request({
        origin: url.origin,
        path: url.pathname,
        method: "POST",
        headers,
        body,
        signal: abort.signal,
      });
      // A login page answers 200 too.
      if (response.statusCode !== 200 || response.headers["content-type"] !== STREAM_TYPE) {
        throw new Rejection(response.statusCode, await response.body.text(), response.headers["retry-after"]);
      }
      for await (const lines of readLines(response.body, LIMITS.bodyBytes)) {
        for (const line of lines) {
          const answer = decodeFrame(Answer, line).head;
          const item = items[answer.item ?? -1];
          if (item && unanswered.delete(item)) item.resolve(answer);
          // An answer that was overtaken by a newer one must not bring back an older manifest.
          if (answer.manifest && (manifest() === known || answer.manifest.revision > (manifest()?.revision ?? 0)))
            onManifest(answer.manifest);
          outdated ||= answer.manifest !== undefined;
        }
      }
      if (unanswered.size > 0 && !outdated) throw new Error("the stream of acknowledgements was cut short");
      succeeded();
    } catch (error) {
      failed(error);
    } finally {
      clearTimeout(timer);
      for (const item of unanswered) item.resolve({ ack: { outcome: "lost", fault: "webhook", error: self.problem } });
    }
  }

  function succeeded(): void {
    if (self.problem) log("info", "the Worker is taking webhooks again");
    self.problem = undefined;
    self.lastAnsweredAt = Date.now();
    failures = 0;
    if (resting || self.open) return;
    self.open = true;
    onOpen();
  }

  function failed(error: unknown): void {
    if (closed) return;
    const problem =
      error instanceof Rejection ? error.message : `cannot post to the Worker at ${url.origin}: ${messageOf(error)}`;
    if (problem !== self.problem) log("warn", problem);
    self.problem = problem;
    if (!resting) rest(retryDelay(error, ++failures));
  }

  return self;
}
