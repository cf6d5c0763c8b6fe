import { type Assertion, expect, vi } from "vitest";

/**
 * `expect.poll` for concurrent tests and their helpers. The global one belongs to whichever test started last, and
 * throws once that test has ended.
 *
 * Follow it with a matcher for what `read` gives. With none, `read` must make assertions of its own, and is called
 * until they pass.
 */
export function eventually(
  read: () => unknown,
  { timeout = 60_000, interval = 100 } = {},
): Assertion & PromiseLike<unknown> {
  const retry = (attempt) => vi.waitFor(attempt, { timeout, interval });
  const matchers = (negated: boolean) =>
    new Proxy(
      {},
      {
        get(_, matcher) {
          if (matcher === "not") return matchers(!negated);
          if (matcher === "then") return (passed, failed) => retry(read).then(passed, failed);
          return (...expected) =>
            retry(async () => {
              const assertion = expect(await read());
              (negated ? assertion.not : assertion)[matcher](...expected);
            });
        },
      },
    );
  return matchers(false);
}
