// Needs helm on PATH.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { compareLife, compareTakeOver, runHelm } from "./comparison.ts";

const directory = await mkdtemp(join(tmpdir(), "outrigger-shop-"));
afterAll(() => rm(directory, { recursive: true }));

async function packaged(version) {
  await runHelm(["package", join(import.meta.dirname, "shop"), `--version=${version}`, `--destination=${directory}`]);
  return join(directory, `shop-${version}.tgz`);
}
const shop = { name: "shop", versions: [await packaged("1.0.0"), await packaged("2.0.0")], values: { colour: "red" } };

function ran(version, hooks, jobs = [], kept = []) {
  const withImage = (name) => `${name} task:${version}`;
  return { hooks: hooks.map(withImage), jobs: jobs.map(withImage), kept };
}
const UPGRADE_HOOKS = ["pre-upgrade", "migrate", "short-lived", "post-upgrade"];
const KEPT = ["CustomResourceDefinition orders.shop.example.com"];

test("a placed chart is installed, upgraded, undone and deleted as Helm does it", { timeout: 600_000 }, async () => {
  expect(await compareLife(shop)).toEqual({
    install: ran("1.0.0", ["pre-install", "migrate", "short-lived", "post-install"], ["seed-1"]),
    upgrade: ran("2.0.0", UPGRADE_HOOKS, ["seed-2"]),
    undo: ran("1.0.0", ["pre-rollback", "post-rollback"], ["seed-1"]),
    delete: ran("1.0.0", ["pre-delete", "post-delete"], [], KEPT),
  });
});

test("taking over Helm's release restarts no Pod, and counts as an upgrade", { timeout: 600_000 }, async () => {
  expect(await compareTakeOver(shop)).toEqual({
    takeOver: ran("1.0.0", UPGRADE_HOOKS),
    upgrade: ran("2.0.0", UPGRADE_HOOKS, ["seed-2"]),
  });
});
