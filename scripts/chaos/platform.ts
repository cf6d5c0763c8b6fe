import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type LocalWorker, type LogLine, startWorker } from "../../src/testing/worker.ts";
import { patiently } from "./patience.ts";
import type { Trap } from "./worker.ts";

/** The Worker that both clusters share, and the ways to upset it. */
export interface Platform {
  readonly worker: LocalWorker;
  readonly release: number;
  redeploy(): Promise<void>;
  kill(): Promise<void>;
  /** Gives this part of all requests and Durable Objects to a second version, as a gradual deploy does. */
  setCanaryShare(share: number): Promise<unknown>;
  /** Asks workerd for more heap than it may have. */
  exhaustHeap(): Promise<void>;
  /** Reports it if workerd has ended without being told to. */
  checkAlive(): Promise<void>;
  /** Resolves once the trap has sprung. */
  trap(trap: Trap): Promise<void>;
  /** What the Reconciler with this name stores, if anything. */
  inspect(name: string): Promise<string | null>;
  fireAlarm(name: string): Promise<unknown>;
}

export interface PlatformOptions {
  directory: string;
  sabotaged: boolean;
  onLog(line: LogLine): void;
  onCrash(problem: string): void;
}

/** What Cloudflare gives an isolate. Local workerd has no limit of its own. */
const HEAP_MB = 128;

export async function startPlatform({ directory, sabotaged, onLog, onCrash }: PlatformOptions): Promise<Platform> {
  process.env.MINIFLARE_WORKERD_V8_FLAGS = `--max-old-space-size=${HEAP_MB}`;
  let release = 0;
  const entry = join(directory, "entry.js");
  async function nextRelease(): Promise<{ entry: string; vars: Record<string, unknown> }> {
    const source = `
      import { chaosWorker } from ${JSON.stringify(fileURLToPath(new URL("worker.ts", import.meta.url)))};
      const worker = chaosWorker(${++release}, ${sabotaged});
      export const { Reconciler, ClusterHub, Fleet, Placement } = worker;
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

  let knownPid = await workerdPid();
  /** Miniflare starts another workerd when one ends. */
  const answeringPid = (ended?: number): Promise<number> =>
    patiently("workerd to answer", async () => {
      const pid = await workerdPid();
      return pid !== ended && (await worker.admin("GET", "/healthz")) ? pid : undefined;
    });

  async function checkAlive(): Promise<void> {
    const pid = await answeringPid();
    if (pid !== knownPid) onCrash(`process ${knownPid} ended by itself, perhaps at its heap limit of ${HEAP_MB} MB`);
    knownPid = pid;
  }

  return {
    worker,
    checkAlive,
    get release() {
      return release;
    },
    async redeploy() {
      await checkAlive();
      await worker.deploy(await nextRelease());
      knownPid = await answeringPid(knownPid);
    },
    async kill() {
      await checkAlive();
      process.kill(knownPid, "SIGKILL");
      knownPid = await answeringPid(knownPid);
    },
    setCanaryShare: (share) => patiently("the Worker to take a canary", () => ask(`canary/${share}`)),
    exhaustHeap: () => ask<never>("hog/").catch(checkAlive),
    async trap(trap) {
      const id = randomUUID();
      await patiently(`a call for the ${trap.fault} fault to strike`, () => ask<boolean>(`trap/${id}`, trap));
    },
    inspect: (name) => ask(`inspect/${name}`),
    fireAlarm: (name) => ask(`hasten/${name}`),
  };
}
