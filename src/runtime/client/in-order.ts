import { isApiError } from "../../kube/errors.ts";
import { SKIPPED } from "../../protocol/calls.ts";
import type { ClientSession } from "./session.ts";

let writeIds = 0;

/**
 * Starts each step as soon as the one before has handed over its write, and tells the relay which write must succeed
 * first. So the group crosses the tunnel once, and still stops at the first failure.
 */
export async function inOrder(
  session: ClientSession,
  steps: ((session: ClientSession) => Promise<unknown>)[],
): Promise<unknown[]> {
  const results: Promise<unknown>[] = [];
  const release = session.transport.hold();
  let previous: number | undefined;
  try {
    for (const step of steps) {
      const earlier = Promise.all(results);
      // Only some steps await this. The failure itself is reported at the end.
      earlier.catch(() => {});
      const handedOver = Promise.withResolvers<void>();
      let first = true;

      // A step's first write joins the group. Any later one, such as a retry, waits for the earlier steps to end.
      const write: ClientSession["write"] = async (wanted) => {
        if (first && !wanted.incidental) {
          first = false;
          await session.beforeWrite?.(wanted);
          const after = previous;
          previous = ++writeIds;
          const reply = session.write({ ...wanted, id: previous, after, prepared: true });
          handedOver.resolve();
          try {
            return await reply;
          } catch (error) {
            // The relay skipped this write because an earlier one failed. That step may yet recover, as `apply` does
            // from a conflict, so this write is sent again once it has.
            if (!isApiError(error, SKIPPED)) throw error;
          }
        }
        if (!wanted.incidental) await earlier;
        return session.write(wanted);
      };

      const result = step({ ...session, write });
      results.push(result);
      await Promise.race([handedOver.promise, result]);
    }
  } finally {
    release();
    await Promise.allSettled(results);
  }
  return Promise.all(results);
}
