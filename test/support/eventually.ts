import { type Assertion, expect } from "vitest";
import { waitFor } from "../../src/testing/wait.ts";

/**
 * Calls `read` again and again until its result fits the matcher that follows, and gives that result. With no matcher,
 * it waits until `read` stops throwing, so `read` must make assertions of its own. It gives up after a minute; pass a
 * longer `timeout` only for work that really takes longer.
 *
 * Unlike `expect.poll`, it is not tied to the running test, so helpers and concurrent tests may use it.
 */
export function eventually(
  read: () => unknown,
  { message = "", timeout }: { message?: string | (() => string); timeout?: number } = {},
): Assertion & PromiseLike<unknown> {
  async function retry(check) {
    let failure: unknown;
    const attempt = async () => {
      try {
        const value = await read();
        check(value);
        return { value };
      } catch (error) {
        failure = error;
      }
    };
    const { value } = await waitFor("", attempt, timeout).catch(() => Promise.reject(failure));
    return value;
  }
  const matchers = (negated: boolean) =>
    new Proxy(
      {},
      {
        get(_, matcher) {
          if (matcher === "not") return matchers(!negated);
          if (matcher === "then") return (passed, failed) => retry(() => {}).then(passed, failed);
          return (...expected) =>
            retry((value) => {
              const assertion = expect(value, typeof message === "string" ? message : message());
              (negated ? assertion.not : assertion)[matcher](...expected);
            });
        },
      },
    );
  return matchers(false);
}
