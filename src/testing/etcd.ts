import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Process, Sandbox } from "./processes.ts";

export interface Etcd {
  readonly url: string;
  /** Keeps a copy of the data, in place of any earlier copy. */
  backUp(): Promise<void>;
  /** Restarts etcd on that copy. */
  restore(): Promise<void>;
}

export async function startEtcd(sandbox: Sandbox, binary: string, port: number, peerPort: number): Promise<Etcd> {
  const url = `http://127.0.0.1:${port}`;
  const data = join(sandbox.directory, "etcd");
  const backup = join(sandbox.directory, "etcd-backup");
  const start = (): Promise<Process> => launch(sandbox, binary, data, url, peerPort);
  let etcd = await start();
  return {
    url,
    async backUp() {
      // The files of a frozen etcd are those that a crash would leave, from which it recovers.
      etcd.signal("SIGSTOP");
      await replace(backup, data).finally(() => etcd.signal("SIGCONT"));
    },
    async restore() {
      await etcd.kill();
      await replace(data, backup);
      etcd = await start();
    },
  };
}

async function replace(target: string, source: string): Promise<void> {
  await rm(target, { recursive: true, force: true });
  // etcd keeps an empty 64 MB file ready for its next log.
  await cp(source, target, { recursive: true, filter: (path) => !path.endsWith(".tmp") });
}

async function launch(sandbox: Sandbox, binary: string, data: string, url: string, peerPort: number): Promise<Process> {
  const peerUrl = `http://127.0.0.1:${peerPort}`;
  const etcd = sandbox.spawn(
    binary,
    [
      `--data-dir=${data}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // A lone member still waits out an election before it serves.
      "--heartbeat-interval=50",
      "--election-timeout=250",
    ],
    // Nothing is inherited, since etcd reads any ETCD_ variable as a flag. Unlike a flag, a variable that this
    // version does not know is harmless. etcd 3.4 refuses to run on arm64 without the second one.
    { ETCD_UNSAFE_NO_FSYNC: "true", ETCD_UNSUPPORTED_ARCH: process.arch },
  );
  await etcd.waitUntil(async () => Boolean(await currentRevision(url)));
  return etcd;
}

/** Discards every revision before the current one. */
export async function compactEtcd(url: string): Promise<void> {
  const response = await call(url, "compaction", { revision: await currentRevision(url), physical: true });
  const body = await response.text();
  if (!response.ok && !body.includes("has been compacted")) throw new Error(`etcd refused to compact: ${body}`);
}

async function currentRevision(url: string): Promise<string> {
  const response = await call(url, "range", { key: btoa("/") });
  if (!response.ok) throw new Error(`etcd did not give its revision: ${await response.text()}`);
  return ((await response.json()) as { header: { revision: string } }).header.revision;
}

function call(url: string, method: string, body: object): Promise<Response> {
  return fetch(`${url}/v3/kv/${method}`, {
    method: "POST",
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
}
