import { type Assertion, expect } from "vitest";
import { waitFor } from "../../src/testing/wait.ts";

/**
 * The tests' one way to wait. Unlike `expect.poll` it belongs to no test, so helpers and concurrent tests may use it.
 *
 * Follow it with a matcher for what `read` gives; the result is the value that matched. With no matcher, `read` must
 * make assertions of its own. Either way it is called again whenever it throws. The limit only ends a hang, so pass a
 * `timeout` only for work that really takes minutes.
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
