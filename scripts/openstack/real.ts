import { execFile, execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { rmSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { OpenStack } from "./index.ts";

const SCRIPT = join(import.meta.dirname, "../local-openstack.sh");
const script = (...args: string[]) => promisify(execFile)("bash", [SCRIPT, ...args]);

export function isInstalled(): Promise<boolean> {
  return script("installed").then(
    () => true,
    () => false,
  );
}

export async function startReal(attemptsLeft = 3): Promise<OpenStack> {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-openstack-"));
  // The servers take seconds to bind, so stay below the ports that the kernel hands out meanwhile.
  const port = 2 * randomInt(10_000, 16_000);
  const stopOnExit = (): void => {
    execFileSync("bash", [SCRIPT, "stop", directory]);
    rmSync(directory, { recursive: true, force: true });
  };
  const stop = async (): Promise<void> => {
    await script("stop", directory);
    process.off("exit", stopOnExit);
    await rm(directory, { recursive: true, force: true });
  };
  process.once("exit", stopOnExit);

  try {
    await script("start", directory, String(port));
  } catch (error) {
    await stop();
    if (attemptsLeft > 1 && /is not free|Address already in use/.test(String(error)))
      return startReal(attemptsLeft - 1);
    throw error;
  }
  return {
    real: true,
    origins: [`http://127.0.0.1:${port}`, `http://127.0.0.1:${port + 1}`],
    cloudsYaml: await readFile(join(directory, "clouds.yaml"), "utf8"),
    stop,
  };
}
