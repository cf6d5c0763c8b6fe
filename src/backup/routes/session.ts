/**
 * A backup or a restore begins with one audited request, whose answer holds a key that only its sender can read. Every
 * later message is encrypted with that key, so no log or proxy on the way sees a Secret, and no step goes unaudited.
 */
import type { Context } from "hono";
import * as z from "zod";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { deriveSecret } from "../../protocol/signing.ts";
import { checked } from "../../worker/admin/input.ts";
import { type AppEnv, readBody, refuse } from "../../worker/http.ts";
import { type Bytes, cipherOf, KEY_TRANSPORT } from "../protocol/cipher.ts";
import { BACKUP_LIMITS } from "../protocol/parts.ts";

type Purpose = "backup" | "restore";

export const Greeting = z.object({ publicKey: z.base64() });

export async function keyFor(env: Bindings, purpose: Purpose, publicKey: string) {
  const theirs = await crypto.subtle
    .importKey("spki", Uint8Array.fromBase64(publicKey), KEY_TRANSPORT, false, ["encrypt"])
    .catch(() => refuse(400, `publicKey: not an RSA key; use \`outrigger ${purpose}\``));
  const session = `${Date.now()}_${crypto.randomUUID()}`;
  const wrapped = await crypto.subtle.encrypt(KEY_TRANSPORT, theirs, await secretOf(env, purpose, session));
  return { session, key: new Uint8Array(wrapped).toBase64() };
}

export function fingerprintOf(env: Bindings): Promise<string> {
  return deriveSecret(env.OUTRIGGER_SECRET, "fingerprint");
}

export async function answerStep<T>(
  c: Context<AppEnv, "/:session">,
  purpose: Purpose,
  schema: z.ZodType<T>,
  answer: (step: T) => Promise<unknown>,
): Promise<{ sealed: string }> {
  const session = c.req.param("session");
  const cipher = await cipherOf(await secretOf(c.env, purpose, session));
  const text = await readBody(c, BACKUP_LIMITS.bodyBytes);
  const isFresh = Date.now() - Number.parseInt(session, 10) < BACKUP_LIMITS.sessionMs;
  const plain = isFresh && (await cipher.open(bytesIn(text), "step"));
  if (!plain) refuse(400, `this ${purpose} began over a day ago, or under another OUTRIGGER_SECRET; run it again`);
  const result = await answer(checked(schema, JSON.parse(new TextDecoder().decode(plain))));
  return {
    sealed: (await cipher.seal(new TextEncoder().encode(JSON.stringify(result)) as Bytes, "answer")).toBase64(),
  };
}

/** The body is a JSON string. */
function bytesIn(text: string): Bytes {
  try {
    return Uint8Array.fromBase64(text.slice(1, -1));
  } catch {
    refuse(400, "the body is not an encrypted step");
  }
}

async function secretOf(env: Bindings, purpose: Purpose, session: string): Promise<Bytes> {
  return Uint8Array.fromBase64(await deriveSecret(env.OUTRIGGER_SECRET, purpose, session));
}
