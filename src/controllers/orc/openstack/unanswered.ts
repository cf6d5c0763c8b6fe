import { type Context, parseDuration, TerminalError } from "../../../index.ts";
import type { Settings, State } from "./connect.ts";
import { OpenStackError } from "./http.ts";

/**
 * OpenStack takes no idempotency key, and goes on with a create after its caller has gone. A list made meanwhile finds
 * nothing, which would lead to a second resource, or to an orphan if the object is being deleted.
 */

/** Notes a create in the key's store from before it is sent until OpenStack has answered it. */
export async function notingCreate<T>({ store }: Context<Settings, State>, create: () => Promise<T>): Promise<T> {
  await store.set({ unansweredCreateAt: Date.now() });
  try {
    const resource = await create();
    await store.set(undefined);
    return resource;
  } catch (error) {
    await store.set(isAnswer(error) ? undefined : { unansweredCreateAt: Date.now() });
    throw error;
  }
}

/** A gateway's 502 and 504, and Cloudflare's 520 to 530, say only that it heard nothing from OpenStack. */
function isAnswer(error: unknown): boolean {
  if (!(error instanceof OpenStackError)) return error instanceof TerminalError;
  return ![0, 502, 504].includes(error.status) && error.status < 520;
}

/** After a 5xx, or a success that cannot be read, the resource may exist. */
export function isRefusal(error: unknown): boolean {
  return error instanceof OpenStackError && error.status >= 400 && error.status < 500;
}

/** Passes matches on, but will not report that there is none while an earlier create may still land. */
export async function* awaitingCreate<T>(
  { store, settings }: Context<Settings, State>,
  matches: AsyncIterable<T>,
): AsyncIterable<T> {
  const since = store.get()?.unansweredCreateAt;
  // Judged before the list, which may itself be slow.
  const inDoubt = since !== undefined && Date.now() < since + parseDuration(settings.createGracePeriod);
  let found = false;
  for await (const resource of matches) {
    found = true;
    yield resource;
  }
  if (inDoubt && !found) throw new Error("an earlier create got no answer, and may still take effect");
  if (since !== undefined) await store.set(undefined);
}
