import { isApiError } from "../kube/errors.ts";
import { SKIPPED } from "../protocol/calls.ts";
import type { Session } from "./session.ts";

let writeIds = 0;

/**
 * Starts each step as soon as the one before has handed over its write, and tells the relay which write must succeed
 * first. So the group crosses the tunnel once, and still stops at the first failure.
 */
export async function inOrder(session: Session, steps: ((session: Session) => Promise<unknown>)[]): Promise<unknown[]> {
  const results: Promise<unknown>[] = [];
  const release = session.transport.hold();
  let previous: number | undefined;
  try {
    for (const step of steps) {
      const earlier = Promise.all(results);
      earlier.catch(() => {});
      const handedOver = Promise.withResolvers<void>();
      let first = true;

      const write: Session["write"] = async (wanted) => {
        if (first && !wanted.incidental) {
          first = false;
          await session.beforeWrite?.(wanted.kind, wanted.key);
          const after = previous;
          previous = ++writeIds;
          const reply = session.write({ ...wanted, id: previous, after });
          handedOver.resolve();
          try {
            return await reply;
          } catch (error) {
            // An earlier write failed, but its step may yet recover, as `apply` does from a conflict.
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
