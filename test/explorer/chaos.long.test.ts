import { execFile } from "node:child_process";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { expect, test } from "vitest";

test("each check of the chaos run fails when its promise is broken", { timeout: 1_200_000 }, async () => {
  const args = [
    "scripts/chaos.ts",
    "--sabotage",
    "--seed=1",
    "--only=429 with Retry-After",
    "--faults=30",
    "--deadline=10",
    "--recovery=0",
  ];
  const { code, stdout } = await new Promise((resolve) => {
    execFile(process.execPath, args, (error, stdout) => resolve({ code: error?.code, stdout }));
  });
  expect(stdout).toMatch(/FAILED, lost change: \w+ p0: /);
  expect(stdout).toMatch(/FAILED, overlapping writers: \w+ parcel\/p1: /);
  for (const check of [
    "cluster ahead of its wave",
    "deletion without an order",
    "duplicate child",
    "leaked storage",
    "relay memory growth",
    "relay crash",
    "slow recovery",
    "workerd crash",
  ])
    expect(stdout).toContain(`FAILED, ${check}: `);
  expect(code).toBe(1);
  await rm(dirname(/The log is (.*)/.exec(stdout)[1]), { recursive: true });
});
