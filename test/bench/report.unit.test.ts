import { cp, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { priceOf } from "../../bench/prices.ts";
import { writeDocs } from "../../bench/render.ts";
import { ratioRow } from "../../bench/results.ts";
import { summarize } from "../../bench/stats.ts";
import { NO_USAGE } from "../../bench/usage.ts";

test("a target is held to the ratio of medians, and is not judged without its peer", () => {
  const [ours, theirs] = [summarize([80, 1000, 70]), summarize([100])];
  expect(ratioRow("Rate", [ours, theirs], "/s", "them", { atLeast: 0.9 })).toMatchObject({ value: 0.8, met: false });
  expect(ratioRow("Time", [ours, theirs], " ms", "them", { atMost: 1.25 }).met).toBe(true);
  expect(ratioRow("Rate", [ours, undefined], "/s", "them", { atLeast: 0.9 }).met).toBeUndefined();
});

test("prices match sums done by hand", () => {
  expect(priceOf({ ...NO_USAGE, hubMs: 30 * 24 * 3600 * 1000 }).total).toBeCloseTo(4.15, 2);
  const run = { workerRequests: 1, reconcilerRequests: 2, hubCalls: 3, socketMessages: 20, rowsWritten: 4 };
  expect(1e6 * priceOf({ ...NO_USAGE, ...run, reconcilerMs: 300 }).total).toBeCloseTo(0.3 + 0.9 + 4 + 0.48, 6);
});

test("the page takes each figure from the last run that has it, and can be filled in again", async (context) => {
  const root = await mkdtemp(join(tmpdir(), "outrigger-docs-"));
  context.onTestFinished(() => rm(root, { recursive: true }));
  for (const page of ["docs/performance.md", "bench/README.md"]) await cp(page, join(root, page));
  const run = (figures) => ({ date: "", command: "", machine: "", versions: {}, skipped: {}, figures });
  const outcome = (measured) => ({ rows: [{ figure: "Some figure", measured }] });
  const series = { title: "Some rate", better: "higher", values: { ours: summarize([123]) } };

  await writeDocs([run({ fleet: outcome("erased") })], root);
  await writeDocs(
    [
      run({ sync: outcome("replaced"), latency: { ...outcome("kept one"), series } }),
      run({ sync: outcome("newer one") }),
    ],
    root,
  );

  const page = await readFile(join(root, "docs/performance.md"), "utf8");
  const values = [...page.matchAll(/^\| Some figure +\| ([a-z ]+?) +\|/gm)].map(([, measured]) => measured);
  expect(values).toEqual(["kept one", "newer one"]);
  expect(await readFile(join(root, "bench/README.md"), "utf8")).not.toContain("erased");
  expect(await readFile(join(root, "docs/images/performance.svg"), "utf8")).toContain(">123</text>");
});
