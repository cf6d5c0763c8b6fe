// Times `restore` and `backup` for a large fleet: `node bench/backup.ts [CLUSTERS [KEYS_EACH [ROUNDS]]]`.
// Each round restores the last file to a new Worker, connects a stand-in relay for each cluster, and backs that Worker up.
import { execFile } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync, statSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pMap from "p-map";
import { STORAGE_FORMAT } from "../durable-objects/storage-format.ts";
import { readBackup, writeBackup } from "../src/backup/command/file.ts";
import { BACKUP_LIMITS, type Part } from "../src/backup/protocol/parts.ts";
import { placementMethods } from "../src/testing/fleet.ts";
import { createSandbox } from "../src/testing/processes.ts";
import { type LocalWorker, startWorker } from "../src/testing/worker.ts";
import { startStandIn } from "./stand-in-relay.ts";
import { figure, quantile } from "./stats.ts";

const [clusters = 1000, keysEach = 20, rounds = 3] = process.argv.slice(2).map(Number);
const ids = Array.from({ length: clusters }, (_, i) => `cluster-${i}`);
const keys = Array.from({ length: keysEach }, (_, i) => `widgets/default/widget-${i}`);
const [key, secret] = [randomBytes(32).toString("base64"), randomBytes(32).toString("base64")];
const sandbox = createSandbox(tmpdir());
const file = join(sandbox.directory, "fleet.backup");
const REPORT_MEMORY = `data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))`;

async function withWorker<T>(use: (worker: LocalWorker) => Promise<T>): Promise<T> {
  const worker = await startWorker({
    entry: join(import.meta.dirname, "worker/placements.ts"),
    stateDirectory: mkdtempSync(join(sandbox.directory, "state-")),
    vars: { OUTRIGGER_SECRET: secret },
    onLog: (line) => line.level === "error" && console.error(`workerd: ${JSON.stringify(line).slice(0, 300)}`),
  });
  return use(worker).finally(worker.stop);
}

/** Fails unless the command exits with 0 and has this many keys. */
async function timed({ url, adminToken }: LocalWorker, expected: number, ...args: string[]) {
  const env = { OUTRIGGER_URL: url, OUTRIGGER_ADMIN_TOKEN: adminToken, OUTRIGGER_BACKUP_KEY: key };
  const command = ["--import", REPORT_MEMORY, join(import.meta.dirname, "../src/cli/main.ts"), ...args, "--json"];
  const startedAt = performance.now();
  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { env });
  const seconds = (performance.now() - startedAt) / 1000;
  const found = JSON.parse(stdout);
  if (found.keys !== expected || found.clusters !== clusters) throw new Error(`${args[0]} gave ${stdout}`);
  const measured = {
    seconds,
    peakMb: (Number(stderr.trim().split("\n").at(-1)) * 1024) / 1e6,
    load: loadavg()[0] ?? 0,
  };
  console.error(args[0], JSON.stringify(measured));
  return measured;
}

/** A key that stores 1 KiB, which does not compress. */
function storedKey(name: string): Part {
  const kept = { state: JSON.stringify(randomBytes(768).toString("base64")) };
  const row = { version: STORAGE_FORMAT, run: { epoch: 1, count: 1 }, uid: randomUUID(), kept };
  return { of: "key", name, rows: JSON.stringify([["key", row]]), first: true, last: true };
}

/** Makes the first file. The keys are added to it directly, since stand-ins run no controllers. */
async function seed(worker: LocalWorker): Promise<string[]> {
  const enrol = (id: string) => worker.admin<{ credential: string }>("POST", "/v1/clusters", { id });
  const enrolled = await pMap(ids, enrol, { concurrency: 10 });
  const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name: "placed" } }];
  await placementMethods(worker).place("bench", { clusters: {}, objects });
  await timed(worker, 0, "backup", "--to", file);
  await readBackup(file, key, (backup) =>
    writeBackup(file, key, async (append) => {
      await append({ head: backup.head });
      for (const kind of ["fleet", "placement", "hub"] as const)
        for await (const parts of backup.parts(kind)) await append({ parts });
      const names = ids.flatMap((id) => keys.map((one) => `${id}/${one}`));
      while (names.length > 0) await append({ parts: names.splice(0, BACKUP_LIMITS.objects).map(storedKey) });
      await append({ end: { ...backup.summary, keys: clusters * keysEach } });
    }),
  );
  return enrolled.map(({ credential }) => credential);
}

async function round(worker: LocalWorker, credentials: string[]) {
  const restore = await timed(worker, clusters * keysEach, "restore", "--from", file);
  const stops: (() => void)[] = [];
  async function connect(cluster: string, i: number): Promise<void> {
    const onLost = (): void => {
      console.error(`${cluster} lost its tunnel, and dials again as a relay would`);
      connect(cluster, i).catch(() => setTimeout(onLost, 1000).unref());
    };
    const credential = credentials[i] ?? "";
    stops.push(await startStandIn({ workerUrl: worker.url, cluster, credential, inTurn() {}, keys, onLost }));
  }
  await pMap(ids, connect, { concurrency: 10 });
  try {
    return { restore, backup: await timed(worker, clusters * keysEach, "backup", "--to", file) };
  } finally {
    for (const stop of stops) stop();
  }
}

try {
  const credentials = await withWorker(seed);
  const results: Awaited<ReturnType<typeof round>>[] = [];
  while (results.length < rounds) results.push(await withWorker((worker) => round(worker, credentials)));
  console.log(`${clusters} clusters, ${clusters * keysEach} keys: a file of ${figure(statSync(file).size / 1e6)} MB`);
  for (const command of ["backup", "restore"] as const) {
    const [seconds, peakMb, load] = (["seconds", "peakMb", "load"] as const).map((what) => {
      const values = results.map((result) => result[command][what]);
      return figure(quantile(values, 0.5));
    });
    console.log(`${command}: median ${seconds} s and ${peakMb} MB at the command's peak, at a load of ${load}`);
  }
} finally {
  await sandbox.close();
}
