import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type LocalWorker, type LogLine, startWorker } from "../../src/testing/worker.ts";
import { eventually } from "./patience.ts";
import type { Trap } from "./worker.ts";

/** The Worker that both clusters share, and the ways to upset it. */
export interface Platform {
  readonly worker: LocalWorker;
  readonly release: number;
  redeploy(): Promise<void>;
  kill(): Promise<void>;
  /** Resolves once the trap has sprung. */
  trap(trap: Trap): Promise<void>;
  /** What the Reconciler with this name stores, if anything. */
  inspect(name: string): Promise<string | null>;
  fireAlarm(name: string): Promise<unknown>;
}

export async function startPlatform(
  directory: string,
  sabotaged: boolean,
  onLog: (line: LogLine) => void,
): Promise<Platform> {
  let release = 0;
  const entry = join(directory, "entry.js");
  async function nextRelease(): Promise<{ entry: string; vars: Record<string, unknown> }> {
    const source = `
      import { chaosWorker } from ${JSON.stringify(fileURLToPath(new URL("worker.ts", import.meta.url)))};
      const worker = chaosWorker(${++release}, ${sabotaged});
      export const { Reconciler, ClusterHub, Fleet } = worker;
      export default { fetch: worker.fetch };`;
    await writeFile(entry, source);
    return { entry, vars: { CF_VERSION_METADATA: { id: `release-${release}` } } };
  }
  const worker = await startWorker({ ...(await nextRelease()), stateDirectory: join(directory, "worker"), onLog });

  async function ask<T>(path: string, body?: unknown): Promise<T> {
    const init = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(30_000) };
    return (await (await fetch(`${worker.url}/chaos/${path}`, init)).json()) as T;
  }

  async function workerdPid(): Promise<number> {
    const { stdout } = await promisify(execFile)("pgrep", ["-P", String(process.pid), "-x", "workerd"]);
    return Number.parseInt(stdout, 10);
  }

  return {
    worker,
    get release() {
      return release;
    },
    redeploy: async () => worker.deploy(await nextRelease()),
    async kill() {
      const pid = await eventually("workerd to run", workerdPid);
      process.kill(pid, "SIGKILL");
      // Miniflare starts another.
      await eventually(
        "workerd to return",
        async () => (await workerdPid()) !== pid && worker.admin("GET", "/healthz"),
      );
    },
    async trap(trap) {
      const id = randomUUID();
      await eventually(`a call for the ${trap.fault} fault to strike`, () => ask<boolean>(`trap/${id}`, trap));
    },
    inspect: (name) => ask(`inspect/${name}`),
    fireAlarm: (name) => ask(`hasten/${name}`),
  };
}
