import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../src/kube/errors.ts";

/** Generous, because it only ends a hang. */
const HANG_MS = 300_000;

/** Tries until the answer is truthy. An error counts as "not yet", since any part may be down at any time. */
export async function patiently<T>(what: string, attempt: () => T | Promise<T>): Promise<NonNullable<T>> {
  let cause = "";
  for (const deadline = Date.now() + HANG_MS; Date.now() < deadline; await sleep(200)) {
    try {
      const answer = await attempt();
      if (answer) return answer;
    } catch (error) {
      cause = `: ${messageOf(error)}`;
    }
  }
  throw new Error(`waited ${HANG_MS / 1000} s in vain for ${what}${cause}`);
}
