import { setTimeout as sleep } from "node:timers/promises";

/** Asks again and again until the answer is truthy, and gives that. `what` names the wait if it times out. */
export async function waitFor<T>(
  what: string | (() => string),
  probe: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<NonNullable<Exclude<T, false>>> {
  const start = performance.now();
  for (;;) {
    const answer = await probe();
    if (answer) return answer as NonNullable<Exclude<T, false>>;
    const waited = performance.now() - start;
    if (waited > timeoutMs)
      throw new Error(`waited ${timeoutMs} ms in vain for ${typeof what === "string" ? what : what()}`);
    // A long wait asks seldom, so that asking does not slow what it waits for.
    await sleep(Math.min(5 + waited / 5, 250));
  }
}
