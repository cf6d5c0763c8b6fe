import { type Assertion, expect, vi } from "vitest";

/**
 * `expect.poll` for concurrent tests and their helpers. The global one belongs to whichever test started last, and
 * throws once that test has ended.
 */
export function eventually(read: () => unknown, { timeout = 60_000, interval = 100 } = {}): Assertion {
  const matchers = (negated: boolean) =>
    new Proxy(
      {},
      {
        get: (_, matcher) =>
          matcher === "not"
            ? matchers(!negated)
            : (...expected) =>
                vi.waitFor(
                  async () => {
                    const assertion = expect(await read());
                    (negated ? assertion.not : assertion)[matcher](...expected);
                  },
                  { timeout, interval },
                ),
      },
    );
  return matchers(false);
}
