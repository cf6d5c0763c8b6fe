import { createHmac, KeyObject } from "node:crypto";
import { rootCertificates } from "node:tls";
import { ClusterId } from "../protocol/cluster.ts";
import { type Credential, parseCredential, signedHeaders } from "../protocol/signing.ts";
import type { RelayOptions } from "./options.ts";
import { checkedBundle } from "./outside.ts";
import { backoff } from "./waiting.ts";

/** How to reach the Worker and prove who is calling. Webhooks and the tunnel share it. */
export interface Uplink {
  urlOf(route: "events" | "tunnel"): URL;
  /** The same object for as long as its text is the same. */
  credential(): Promise<Credential>;
  headersFor(body: string): Promise<Record<string, string>>;
  readonly ca: string[] | undefined;
  readonly proxy: string | undefined;
}

const REREAD_MS = 2000;

/** Node's WebCrypto signs on another thread, and the way there and back takes longer than the signing. */
function hmac(key: Credential["key"], text: string): string {
  return createHmac("sha256", KeyObject.from(key)).update(text).digest("base64");
}

export async function createUplink(options: RelayOptions): Promise<Uplink> {
  const base = URL.parse(options.workerUrl);
  if (!base || !/^https?:$/.test(base.protocol))
    throw new TypeError(`the Worker's URL must begin with https://, unlike "${options.workerUrl}"`);
  if (base.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(base.hostname)) {
    throw new TypeError(
      `the Worker's URL must begin with https://: over ${base.origin} objects would travel in the clear`,
    );
  }
  const cluster = ClusterId.safeParse(options.cluster);
  if (!cluster.success) throw new TypeError(`"${options.cluster}": ${cluster.error.issues[0]?.message}`);

  let text = await options.credential();
  let current = await parseCredential(text);
  let readAt = Date.now();
  async function credential(): Promise<Credential> {
    if (Date.now() - readAt <= REREAD_MS) return current;
    readAt = Date.now();
    try {
      const latest = await options.credential();
      if (latest !== text) [text, current] = [latest, await parseCredential(latest)];
    } catch {
      // A file that is being replaced may be missing for a moment.
    }
    return current;
  }

  return {
    urlOf: (route) => new URL(`${base.pathname.replace(/\/+$/, "")}/v1/clusters/${cluster.data}/${route}`, base),
    credential,
    headersFor: async (body) => ({ ...options.headers, ...(await signedHeaders(await credential(), body, hmac)) }),
    ca: options.ca ? [...rootCertificates, checkedBundle(options.ca, "the extra CA file")] : undefined,
    proxy: options.proxy,
  };
}

/** The Worker, or something in front of it, answered and did not accept. */
export class Rejection extends Error {
  readonly status: number;
  readonly retryAfterMs: number;

  constructor(status: number, body: string, retryAfter?: unknown) {
    let cause =
      status >= 300 && status < 400
        ? "a redirect, which is not followed; is Cloudflare Access in front, and its token missing?"
        : "";
    try {
      cause ||= String((JSON.parse(body) as { error: unknown }).error ?? "").slice(0, 500);
    } catch {
      // Not the Worker's own answer.
    }
    super(`the Worker answered ${status}: ${cause || "this does not look like an Outrigger Worker"}`);
    this.status = status;
    this.retryAfterMs = Number(retryAfter) * 1000 || 0;
  }
}

/** Each request is billed, so a credential that is refused is tried only every few minutes. */
export function retryDelay(error: unknown, failures: number): number {
  if (!(error instanceof Rejection)) return backoff(failures, 200, 10_000);
  const refused = error.status < 500 && error.status !== 429 && error.status !== 408;
  return Math.max(
    Math.min(error.retryAfterMs, 300_000),
    refused ? backoff(failures, 1000, 300_000) : backoff(failures, 200, 30_000),
  );
}
