import { expect, test } from "vitest";
import { checkMemory, checkRecovery, MIB } from "../../scripts/chaos/checks.ts";
import { FAULTS, planFaults } from "../../scripts/chaos/faults.ts";
import { createFindings } from "../../scripts/chaos/findings.ts";
import { startUptime } from "../../scripts/chaos/uptime.ts";
import { watchWriters } from "../../scripts/chaos/writers.ts";

test("a seed fixes the plan, and the shortest plan has every kind of fault", () => {
  expect(planFaults(7, 200)).toEqual(planFaults(7, 200));
  expect(planFaults(7, 200)).not.toEqual(planFaults(8, 200));
  expect(new Set(planFaults(7, FAULTS.length).map(({ kind }) => kind))).toEqual(new Set(FAULTS));
  expect(FAULTS.reduce((sum, { share }) => sum + share, 0)).toBe(1000);
});

test.each([
  ["one after the other", ["k 1 a", "k 1 a", "k 2 b"], 0],
  ["two keys", ["k 2 a open", "j 1 b"], 0],
  ["one run's writes together", ["k 1 a open", "k 1 a"], 0],
  ["a write in flight", ["k 1 a open", "k 2 b"], 1],
  ["a run that returns", ["k 1 a", "k 1 b", "k 1 a"], 1],
  ["an older run's first write", ["k 2 b", "k 1 a"], 1],
])("overlapping writers: %s", (_name, writes, overlaps) => {
  const problems = [];
  const writers = watchWriters((problem) => problems.push(problem));
  for (const write of writes) {
    const answered = writers.begin(JSON.stringify({ writer: `writer ${write.replace(" open", "")}` }));
    if (!write.endsWith("open")) answered();
  }
  expect([writers.writes, problems.length]).toEqual([writes.length, overlaps]);
});

test("memory may grow while it warms up, and not afterwards", () => {
  const problemsOf = (sizes) => {
    const findings = createFindings(() => {});
    checkMemory(
      sizes.map((size) => ({ live: size * MIB, rss: 0 })),
      findings,
    );
    return findings.of("relay memory growth");
  };
  expect(problemsOf([10, 30, 31, 31])).toEqual([]);
  expect(problemsOf([30, 33, 36, 39])).toEqual(["it grew by 6.0 MiB"]);
});

test("an edit's time to recover runs from the last fault's end, or from the edit if that came later", () => {
  const findings = createFindings(() => {});
  const effects = [
    { cluster: "c", name: "slow amid the faults", madeAt: 0, seenAt: 115_000 },
    { cluster: "c", name: "left waiting", madeAt: 99_000, seenAt: 116_000 },
    { cluster: "c", name: "made late", madeAt: 110_000, seenAt: 120_000 },
  ];
  expect(checkRecovery(effects, 100_000, 15_000, findings)).toBe(16_000);
  expect(findings.of("slow recovery")).toEqual(["c left waiting: an edit took 16.0 s with no fault"]);
});

test("the deadline's clock stands still during an outage, and goes on afterwards", async () => {
  let now = 500;
  const uptime = startUptime(() => now);
  const readings = [];
  const pass = async (ms) => {
    now += ms;
    readings.push(uptime.ms());
  };
  await pass(1000);
  await uptime.without(() => pass(200_000));
  await pass(2000);
  await uptime.without(() => pass(12_000));
  await pass(1);
  expect(readings).toEqual([1000, 1000, 3000, 3000, 3001]);
});
