import { LIMITS } from "./limits.ts";

/** A cluster's credential. As text it is `<generation>.whsec_<base64>`. */
export interface Credential {
  generation: number;
  key: CryptoKey;
}
type CryptoKey = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

export const GENERATION_HEADER = "outrigger-generation";

/** What an upgrade request signs in place of a body. No batch can look like it. */
export const TUNNEL_BODY = "tunnel";

const encoder = new TextEncoder();

export function toBase64(bytes: Uint8Array): string {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(binary);
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
}

function importKey(bytes: Uint8Array): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", new Uint8Array(bytes), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
}

/** The base64 HMAC-SHA256 of `text`. */
export async function sign(key: CryptoKey, text: string): Promise<string> {
  return toBase64(new Uint8Array(await crypto.subtle.sign("HMAC", key, encoder.encode(text))));
}

/** A secret for one purpose, from the Worker's secret. Knowing one tells nothing of another. */
export async function deriveSecret(workerSecret: string, ...purpose: (string | number)[]): Promise<string> {
  return sign(await importKey(encoder.encode(workerSecret)), JSON.stringify(purpose));
}

export async function deriveCredential(workerSecret: string, cluster: string, generation: number): Promise<string> {
  return `${generation}.whsec_${await deriveSecret(workerSecret, "relay", cluster, generation)}`;
}

export async function parseCredential(text: string): Promise<Credential> {
  const [, generation, secret] = /^(\d{1,15})\.whsec_([A-Za-z0-9+/]{43}=)$/.exec(text.trim()) ?? [];
  if (!secret) throw new TypeError("the credential should look like 1.whsec_…, as `outrigger cluster add` printed it");
  return { generation: Number(generation), key: await importKey(fromBase64(secret)) };
}

/** The headers of a Standard Webhook, and the generation that tells the Worker which key to derive. */
export async function signedHeaders(
  { generation, key }: Credential,
  body: string,
  hmac: (key: CryptoKey, text: string) => string | Promise<string> = sign,
  now: number = Date.now(),
): Promise<Record<string, string>> {
  const id = `msg_${crypto.randomUUID()}`;
  const time = Math.floor(now / 1000);
  return {
    "webhook-id": id,
    "webhook-timestamp": String(time),
    "webhook-signature": `v1,${await hmac(key, `${id}.${time}.${body}`)}`,
    [GENERATION_HEADER]: String(generation),
  };
}

/** Why a Standard Webhook is not acceptable, or `undefined` if it is. The body is read only if the rest may pass. */
export async function signatureProblem(
  key: CryptoKey,
  headers: Headers,
  body: () => Promise<string>,
): Promise<string | undefined> {
  const [id, time, signatures] = ["id", "timestamp", "signature"].map((part) => headers.get(`webhook-${part}`));
  if (!id || !time || !signatures) return "the request is not signed";
  const skew = Math.abs(Date.now() - Number(time) * 1000);
  if (!(skew <= LIMITS.clockSkewMs)) return "the signature's time is over 5 minutes from the Worker's: check the clock";
  const expected = `v1,${await sign(key, `${id}.${time}.${await body()}`)}`;
  const matches = signatures.split(" ").some((signature) => sameSecret(signature, expected));
  return matches ? undefined : "the signature is wrong: the credential is not this cluster's, or not from this Worker";
}

export function signChallenge({ key }: Credential, nonce: string): Promise<string> {
  return sign(key, `challenge ${nonce}`);
}

/** Compares in a time that does not depend on where the two differ. */
export function sameSecret(given: string, expected: string): boolean {
  let difference = given.length ^ expected.length;
  for (let i = 0; i < expected.length; i++) difference |= expected.charCodeAt(i) ^ (given.charCodeAt(i) || 0);
  return difference === 0;
}
