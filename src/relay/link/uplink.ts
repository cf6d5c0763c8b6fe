import { createHmac, KeyObject } from "node:crypto";
import { rootCertificates } from "node:tls";
import { checkedBundle } from "../../apiserver/certificates.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { type Credential, parseCredential, signedHeaders } from "../../protocol/signing.ts";
import { VERSION } from "../../protocol/versions.ts";
import type { Clock } from "../clock.ts";
import type { RelayOptions } from "../options.ts";

/** How to reach the Worker and prove who is calling. Batches and the tunnel share it. */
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

export async function createUplink(options: RelayOptions, clock: Clock): Promise<Uplink> {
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
  let readAt = clock.now();
  async function credential(): Promise<Credential> {
    if (clock.now() - readAt <= REREAD_MS) return current;
    readAt = clock.now();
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
    headersFor: async (body) => ({
      // Cloudflare's Browser Integrity Check challenges a client that names no agent.
      "user-agent": `outrigger-relay/${VERSION}`,
      // During a gradual deploy, this keeps all of a cluster's requests on one version of the Worker.
      "cloudflare-workers-version-key": cluster.data,
      ...Object.fromEntries(new Headers(options.headers)),
      ...(await signedHeaders(await credential(), body, hmac, clock.wall())),
    }),
    ca: options.ca ? [...rootCertificates, checkedBundle(options.ca, "the extra CA file")] : undefined,
    proxy: options.proxy,
  };
}
