/** The command's end of routes/session.ts. */
import { setTimeout as sleep } from "node:timers/promises";
import { type AdminClient, Refusal, v1 } from "../../cli/admin/client.ts";
import { Mismatch } from "../../protocol/versions.ts";
import { cipherOf, KEY_TRANSPORT } from "../protocol/cipher.ts";
import type { Step, StepAnswers } from "../protocol/parts.ts";

/** Every step may be repeated, and is, after a failure that may pass. */
export type Ask = <S extends Step>(step: S) => Promise<StepAnswers[S["do"]]>;

/** Requests that are under way at once. */
export const CONCURRENCY = 4;
const RETRY_MS = [250, 1000, 2000, 4000, 8000];

/** `begin` makes the first request, with this public key. */
export async function openChannel<Greeting extends { session: string; key: string }>(
  client: AdminClient,
  purpose: "backup" | "restore",
  begin: (publicKey: string) => Promise<Greeting>,
): Promise<Greeting & { ask: Ask }> {
  const rsa = { ...KEY_TRANSPORT, modulusLength: 2048, publicExponent: new Uint8Array([1, 0, 1]) };
  const { publicKey, privateKey } = await crypto.subtle.generateKey(rsa, false, ["encrypt", "decrypt"]);
  const greeting = await begin(Buffer.from(await crypto.subtle.exportKey("spki", publicKey)).toString("base64"));
  const secret = await crypto.subtle.decrypt(KEY_TRANSPORT, privateKey, Buffer.from(greeting.key, "base64"));
  const cipher = await cipherOf(new Uint8Array(secret));
  const failure = new AbortController();

  async function send(json: string): Promise<string> {
    for (let tries = 0; ; tries++) {
      failure.signal.throwIfAborted();
      try {
        return (await client.call(v1[purpose][":session"].$post, { param: { session: greeting.session }, json }))
          .sealed;
      } catch (error) {
        const wait = mayPass(error) ? RETRY_MS[tries] : undefined;
        // The steps that are under way beside this one end too.
        if (wait === undefined) failure.abort(error);
        else await sleep(wait);
      }
    }
  }

  const ask: Ask = async (step) => {
    const sealed = await send(
      Buffer.from(await cipher.seal(Buffer.from(JSON.stringify(step)), "step")).toString("base64"),
    );
    const plain = await cipher.open(Buffer.from(sealed, "base64"), "answer");
    if (!plain) throw new Error(`an answer from ${client.url} was altered on the way`);
    return JSON.parse(Buffer.from(plain).toString());
  };
  return { ...greeting, ask };
}

function mayPass(error: unknown): boolean {
  return error instanceof Refusal ? error.status >= 500 || error.status === 429 : !(error instanceof Mismatch);
}
