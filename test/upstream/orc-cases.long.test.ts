// OUTRIGGER_UPSTREAM_ORC_CASES names a folder with ORC's cases, their further CRDs, and `run.mjs`, which carries them out.
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { startOpenStack } from "../../scripts/openstack/index.ts";
import { allKinds } from "../../src/controllers/orc/index.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { reservePort } from "../../src/testing/ports.ts";

const { OUTRIGGER_UPSTREAM_ORC_CASES: folder, OUTRIGGER_UPSTREAM_CRDS: crds } = process.env;
let cloud;
let env;

beforeAll(async () => {
  vi.stubEnv("DEVSTACK", "1");
  cloud = await startOpenStack("real");
  env = await startEnvironment({
    worker: "test/controllers/orc/all-kinds-worker.ts",
    crds: [join(crds, "orc"), join(folder, "crds"), join(folder, "more-crds")],
  });
});
afterAll(async () => {
  await env?.stop();
  await cloud?.stop();
});

test("upstream's cases pass for every kind that we have", { timeout: 3_600_000 }, async ({ onTestFinished }) => {
  const cases = allKinds.flatMap(({ kind }) => {
    const name = kind.toLowerCase();
    return readdirSync(join(folder, "cases", name)).filter((entry) => entry.startsWith(`${name}-`));
  });
  const clouds = join(env.controlPlane.directory, "clouds.yaml");
  await writeFile(clouds, cloud.cloudsYaml);
  const images = await reservePort();
  onTestFinished(images.release);
  const variables = {
    ...process.env,
    PATH: dirname((await findBinaries()).kubectl) + delimiter + process.env.PATH,
    KUBECONFIG: env.controlPlane.kubeconfig,
    IMAGE_PORT: String(images.port),
    // Neutron answers one call at a time.
    TIMEOUT: "180",
  };
  const args = [join(folder, "run.mjs"), clouds, `^(${cases.join("|")})$`];
  const output = await new Promise((resolve) =>
    execFile(process.execPath, args, { env: variables }, (_, stdout, stderr) => resolve(stdout + stderr)),
  );
  const notPassed = output.split("\n").filter((line) => line && !line.startsWith("ok "));
  expect(notPassed).toEqual([`${cases.length}/${cases.length} cases pass`]);
});
