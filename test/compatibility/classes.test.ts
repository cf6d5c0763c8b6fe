import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createRegistry } from "../../src/runtime/declare/registry.ts";
import { createApp } from "../../src/worker/app.ts";
import { commandLine } from "../support/command-line.ts";
import { workerAlone } from "../support/worker-alone.ts";

const ADVICE = /the class Placement is missing; export it .* name = "PLACEMENT" .* \[exports\.Placement\]/;

test("the command and the test kit say what to add to a project that lacks a class", async () => {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-classes-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const whole = JSON.stringify(resolve("test/compatibility/operator.ts"));
  const [unexported, unbound] = [join(directory, "worker.ts"), join(directory, "wrangler.toml")];
  await writeFile(unexported, `export { Reconciler, ClusterHub, Fleet, default } from ${whole};`);
  const toml = await readFile("templates/operator/wrangler.toml", "utf8");
  await writeFile(unbound, toml.replace('"worker.ts"', whole).replace(/\[\[.*\nname = "PLACEMENT"\n.*\n/, ""));

  for (const entry of [unexported, unbound]) {
    expect(await commandLine().exits(1, "manifests", "--rbac-only", "--operator", entry)).toMatch(ADVICE);
    await expect(workerAlone(entry)).rejects.toThrow(ADVICE);
  }
});

test("a deployed Worker that lacks a binding refuses to serve, and says what to add", async () => {
  const secrets = { OUTRIGGER_SECRET: "s".repeat(32), OUTRIGGER_ADMIN_TOKEN: "t" };
  const env = { ...secrets, RECONCILER: {}, CLUSTER_HUB: {}, FLEET: {} };
  const response = await createApp(createRegistry([]), new Map()).request("/healthz", {}, env);
  expect([response.status, (await response.json()).error]).toEqual([503, expect.stringMatching(ADVICE)]);
});
