import { statSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { reservePort } from "../src/testing/ports.ts";
import { type LocalWorker, startWorker, WORKER_NAME } from "../src/testing/worker.ts";
import { findChild } from "./processes/children.ts";
import type { Stage } from "./stage.ts";
import { METER_PATH, type Reading } from "./usage.ts";

/** One of the Workers in bench/worker, running in workerd. */
export interface Deployment {
  /** workerd's own socket, with none of Miniflare's routing before it. */
  url: string;
  pid: number;
  evicts: boolean;
  inspectorPort: number | undefined;
  /** Enrols the cluster the first time, and gives its credential. */
  enrol(id: string): Promise<string>;
  admin: LocalWorker["admin"];
  adminToken: string;
  read(): Promise<Reading>;
  logBytes(): number;
}

/** workerd evicts a Durable Object after 10 s without a call. */
export const EVICTION_MS = 11_000;

/**
 * `name` is that of a file in bench/worker. Unless `evict` is set, Durable Objects stay in memory, so that their
 * eviction cannot fall in a peer's round.
 */
export async function deploy(stage: Stage, name: string, { evict = stage.options.cold } = {}): Promise<Deployment> {
  const directory = await mkdtemp(join(stage.controlPlane.directory, "worker-"));
  stage.defer(() => rm(directory, { recursive: true, force: true }));

  // Miniflare would parse every log line, in the load generator's process. workerd still pays for writing them.
  const [launcher, log] = [join(directory, "launch"), join(directory, "log")];
  const workerd: string = createRequire(import.meta.resolve("miniflare"))("workerd").default;
  const inspector = stage.options.profile ? await reservePort() : undefined;
  if (inspector) stage.defer(inspector.release);
  const flags = inspector ? `--inspector-addr=127.0.0.1:${inspector.port}` : "";
  await writeFile(launcher, `#!/bin/sh\nexec "${workerd}" "$@" ${flags} >"${log}"\n`, { mode: 0o755 });
  process.env.MINIFLARE_WORKERD_PATH = launcher;

  const worker = await startWorker({
    entry: join(import.meta.dirname, "worker", `${name}.ts`),
    stateDirectory: join(directory, "state"),
    direct: true,
    keepInMemory: !evict,
    onLog: ({ message }) => stage.progress(`workerd: ${message}`),
  });
  stage.defer(worker.stop);
  const { origin: url } = await worker.miniflare.unsafeGetDirectURL(WORKER_NAME);
  const credentials = new Map<string, string>();
  return {
    url,
    pid: findChild(workerd),
    evicts: evict,
    inspectorPort: inspector?.port,
    async enrol(id) {
      if (!credentials.has(id))
        credentials.set(id, (await worker.admin<{ credential: string }>("POST", "/v1/clusters", { id })).credential);
      return credentials.get(id) as string;
    },
    admin: worker.admin,
    adminToken: worker.adminToken,
    read: async () => (await fetch(url + METER_PATH)).json() as Promise<Reading>,
    logBytes: () => statSync(log).size,
  };
}
