import * as fc from "fast-check";
import { expect, test } from "vitest";
import { counted, counting, least, Roster, tally } from "../../src/placements/model/roster.ts";

const BEHIND = counting(({ revision }, { current }) => revision < current);
const OLDEST = least(({ revision }) => revision);

test("through any changes, a roster has the members of a plain list, and its tallies equal a recount", async () => {
  const step = fc.record({
    index: fc.nat(70),
    revision: fc.option(fc.nat(4), { nil: undefined }),
    current: fc.constantFrom(2, 2, 2, 3),
  });
  const property = fc.property(fc.nat(70), fc.array(step, { maxLength: 40, size: "max" }), (size, steps) => {
    let list = Array.from({ length: size }, (_, i) => ({ id: `c${i}`, revision: i % 5 }));
    let members = Roster.of(list);
    for (const { index, revision, current } of steps) {
      const id = `c${index}`;
      const [last, before] = [members, list.find((one) => one.id === id)];
      const after = before && revision !== undefined ? { id, revision } : undefined;
      list = list.flatMap((one) => (one === before ? (after ?? []) : one));
      members = members.with(id, after);
      const behind = list.filter((one) => one.revision < current);
      const changes = before ? [{ before, after }] : [];
      expect([members.all(), members.size, members.get(id), last.get(id)]).toEqual([list, list.length, after, before]);
      expect([members.changesSince(last), Roster.of(list).changesSince(last)]).toEqual([changes, changes]);
      const rollout = { members, current };
      expect([tally(rollout, BEHIND), [...counted(rollout, BEHIND)]]).toEqual([behind.length, behind]);
      expect(tally(rollout, OLDEST)).toBe(Math.min(...list.map((one) => one.revision)));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
