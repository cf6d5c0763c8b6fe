// An owner may have more placements than one run has calls for. Each run must then get some of them done.
import { expect, test } from "vitest";
import { createRunFleet } from "../../src/placements/client/run-fleet.ts";
import { createStore } from "../../src/runtime/run/store.ts";
import { createTransport } from "../../src/runtime/run/transport.ts";

const NAMES = Array.from({ length: 2000 }, (_, i) => `p${i}`);

/** Runs one of the owner's steps again and again, each time with a fresh budget, and gives the placements that it reached. */
async function reachedBy(step, initial) {
  const reached = new Set();
  const { kept } = createStore({ kept: initial, async save() {} });
  const errors = [];
  for (let run = 0; run < 12; run++) {
    const confirm = async (message) => ({ text: message.replace(/.+/g, "{}\t") });
    const transport = createTransport(confirm, new AbortController().signal);
    /** Makes as many calls as the real host does, one after another. */
    const taking = (calls) => async (name) => {
      for (let i = 0; i < calls; i++) await transport.spend();
      return Boolean(reached.add(name));
    };
    const host = () => ({ remove: taking(3), disown: taking(1) });
    const options = { transport, kept, delivery: { key: {} }, context: { cluster: {}, log: { warn() {} } } };
    await createRunFleet(options, host)
      .dependents[step]()
      ?.catch((error) => errors.push(error));
  }
  const { placements, inherited } = kept.get();
  return { count: reached.size, left: placements ?? inherited, errors };
}

test("the deletion of an owner of 2,000 placements deletes them all, and no run fails", async () => {
  expect(await reachedBy("followDeletion", { placements: NAMES })).toEqual({
    count: 2000,
    left: undefined,
    errors: [],
  });
});

test.for([
  ["disownAll", { placements: NAMES }],
  ["disownInherited", { inherited: NAMES }],
])("%s gets through 2,000 placements", async ([step, kept]) => {
  expect(await reachedBy(step, kept)).toMatchObject({ count: 2000, left: undefined });
});
