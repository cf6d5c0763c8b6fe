import { setTimeout as sleep } from "node:timers/promises";

/** Asks again and again until the answer is truthy, and gives that. `what` names the wait if it times out. */
export async function waitFor<T>(
  what: string | (() => string),
  probe: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<NonNullable<Exclude<T, false>>> {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 5; ; pause = Math.min(2 * pause, 50)) {
    const answer = await probe();
    if (answer) return answer as NonNullable<Exclude<T, false>>;
    if (Date.now() > deadline)
      throw new Error(`waited ${timeoutMs} ms in vain for ${typeof what === "string" ? what : what()}`);
    await sleep(pause);
  }
}
