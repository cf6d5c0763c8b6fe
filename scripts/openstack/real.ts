import { execFile, execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { reservePort } from "../../src/testing/ports.ts";
import type { OpenStack } from "./index.ts";

const SCRIPT = join(import.meta.dirname, "../local-openstack.sh");
const script = (...args: string[]) => promisify(execFile)("bash", [SCRIPT, ...args]);

export function isInstalled(): Promise<boolean> {
  return script("installed").then(
    () => true,
    () => false,
  );
}

export async function startReal(): Promise<OpenStack> {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-openstack-"));
  const ports = [await reservePort(), await reservePort()];
  const stopOnExit = (): void => {
    execFileSync("bash", [SCRIPT, "stop", directory]);
    rmSync(directory, { recursive: true, force: true });
  };
  const stop = async (): Promise<void> => {
    await script("stop", directory);
    for (const { release } of ports) release();
    process.off("exit", stopOnExit);
    await rm(directory, { recursive: true, force: true });
  };
  process.once("exit", stopOnExit);

  try {
    await script("start", directory, ...ports.map(({ port }) => String(port)));
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    real: true,
    origins: ports.map(({ port }) => `http://127.0.0.1:${port}`),
    cloudsYaml: await readFile(join(directory, "clouds.yaml"), "utf8"),
    stop,
  };
}
