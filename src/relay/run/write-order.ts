import { ApiError } from "../../kube/errors.ts";
import { type Reply, SKIPPED, type WriteCall } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";

/** Keeps the writes of one run's `client.inOrder` groups in their order. */
export class WriteOrder {
  /** Whether each numbered write succeeded. */
  readonly #succeeded = new Map<number, Promise<boolean>>();

  /** Makes a write once the one that it follows has succeeded, and skips it if that one has failed. */
  inTurn({ id, after }: WriteCall, write: () => Promise<Frame<Reply>>): Promise<Frame<Reply>> {
    const reply = (async () => {
      if (after === undefined || (await this.#succeeded.get(after))) return write();
      throw new ApiError({ code: 0, reason: SKIPPED, message: "an earlier write of the group failed" });
    })();
    if (id !== undefined) {
      const succeeded = reply.then(({ head }) => !head.error && !head.fenced);
      this.#succeeded.set(
        id,
        succeeded.catch(() => false),
      );
    }
    return reply;
  }
}
