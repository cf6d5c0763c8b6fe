import { mkdir, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { formatKey } from "../../kube/object.ts";
import { ADMIN_SOURCE } from "../../placements/protocol/names.ts";
import type { ClusterRecord } from "../../protocol/cluster.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import { deriveCredential } from "../../protocol/signing.ts";
import type { RelayOptions } from "../../relay/options.ts";
import { type Relay, startRelay } from "../../relay/relay.ts";
import { createSandbox } from "../../testing/processes.ts";
import { withTeardown } from "../../testing/teardown.ts";
import { waitFor } from "../../testing/wait.ts";
import { type LocalWorker, type LogLine, randomSecret, startWorker } from "../../testing/worker.ts";
import { count, print, span } from "../output.ts";

export interface LocalOptions extends Pick<RelayOptions, "context" | "origins"> {
  /** The module that exports the operator. */
  entry: string;
  kubeconfig: string;
  port?: number | undefined;
  /** Keeps storage across restarts. Default: a directory that goes when this stops. */
  state?: string | undefined;
}

/** A Worker and a relay on this machine, printing a line for each run. */
export interface Local {
  readonly worker: LocalWorker;
  readonly relay: Relay;
  /** Resolves once the relay is active and every watch has either synced or said why it cannot. */
  readonly ready: () => Promise<void>;
  stop(): Promise<void>;
}

export const LOCAL_CLUSTER = "local";

export function startLocal(options: LocalOptions): Promise<Local> {
  return withTeardown(async ({ defer, stop }) => {
    const sandbox = createSandbox(tmpdir());
    defer(sandbox.close);
    const stateDirectory = options.state ?? sandbox.directory;
    const secret = process.env.OUTRIGGER_SECRET || (await keptSecret(stateDirectory));
    const vars = {
      OUTRIGGER_SECRET: secret,
      OUTRIGGER_ADMIN_TOKEN: process.env.OUTRIGGER_ADMIN_TOKEN || randomSecret(),
      OUTRIGGER_READ_TOKEN: process.env.OUTRIGGER_READ_TOKEN,
      OUTRIGGER_SETTINGS: process.env.OUTRIGGER_SETTINGS,
    };
    const worker = await startWorker({
      mapStacks: true,
      entry: options.entry,
      port: options.port,
      stateDirectory,
      vars,
      onLog: printLog,
    });
    defer(worker.stop);
    const credential = await enrol(worker, secret);
    const relay = await startRelay({
      workerUrl: worker.url,
      cluster: LOCAL_CLUSTER,
      credential: () => credential,
      kubeconfig: options.kubeconfig,
      context: options.context,
      origins: options.origins,
      // Whoever runs this holds both the kubeconfig and the admin token.
      acceptPlacementsFrom: [ADMIN_SOURCE, LOCAL_CLUSTER],
      listen: { host: "127.0.0.1", port: 0 },
      timing: { stagger: 0 },
      log: (level, message, fields) => printLog({ level, message, ...fields }),
      hooks: { onRun: (record) => print([describeRun(record)]) },
    });
    defer(() => relay.stop());
    const { isActive, watches } = relay;
    const settled = (): boolean => isActive() && watches().every(({ current, problem }) => current || problem);
    return {
      worker,
      relay,
      stop,
      ready: async () => void (await waitFor("the relay", settled, Number.POSITIVE_INFINITY)),
    };
  });
}

/** Credentials derive from the secret, so it must last as long as the storage that lists their clusters. */
async function keptSecret(directory: string): Promise<string> {
  const file = join(directory, "secret");
  await mkdir(directory, { recursive: true });
  await writeFile(file, randomSecret(), { flag: "wx", mode: 0o600 }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
  });
  return (await readFile(file, "utf8")).trim();
}

async function enrol(worker: LocalWorker, secret: string): Promise<string> {
  const { clusters } = await worker.admin<{ clusters: ClusterRecord[] }>("GET", "/v1/clusters");
  const known = clusters.find(({ id }) => id === LOCAL_CLUSTER);
  if (!known)
    return (await worker.admin<{ credential: string }>("POST", "/v1/clusters", { id: LOCAL_CLUSTER })).credential;
  // `local` is whichever cluster was named this time. Stored state goes by uid, so none of it can reach a wrong object.
  await worker.admin("POST", `/v1/clusters/${LOCAL_CLUSTER}/rebind`, {});
  return deriveCredential(secret, LOCAL_CLUSTER, known.generation);
}

function clock(time: number = Date.now()): string {
  return new Date(time).toTimeString().slice(0, 8);
}

function printLog({ level, message, ...fields }: LogLine): void {
  // The relay's record of a run says more than the Worker's line, except for the stack.
  if (message === "run") {
    const frames = String(fields.stack)
      .split("\n")
      .filter((line) => /^\s+at /.test(line));
    print(frames.slice(0, 3));
    return;
  }
  // Most are this command's own calls, and `outrigger audit` has them all.
  if (message === "audit") return;
  const { cluster, run, epoch, resource, awaitsDeploy, ...rest } = fields;
  const details = Object.entries(rest).map(
    ([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  print([[clock(), level === "info" ? message : `${level}: ${message}`, ...details].join(" ")]);
}

export function describeRun(run: RunRecord): string {
  const causes = run.causes.slice(0, 2).map(({ type, kind, name }) => (kind ? `${type} ${kind}/${name}` : type));
  const more = run.causes.length > 2 ? ` +${run.causes.length - 2}` : "";
  return [
    `${clock(run.startedAt)} ${run.controller} ${formatKey(run)}:`,
    ` ${run.outcome} in ${span(run.durationMs)}, ${count(run.writeCount, run.dryRun ? "dry write" : "write")}`,
    run.requeueAfterMs === undefined ? "" : `, again in ${span(run.requeueAfterMs)}`,
    ` (${causes.join(", ")}${more})`,
    run.error ? `: ${run.error}` : "",
  ].join("");
}

/** Runs `stop` at the first SIGINT, SIGTERM or SIGHUP, and then exits. */
export function stopOnSignal(stop: () => Promise<unknown>): void {
  let stopping = false;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    const handle = (): void => {
      if (stopping) return;
      stopping = true;
      void stop().finally(() => process.exit(0));
    };
    // Miniflare's own handlers would exit at once, before the relay has handed over.
    process.removeAllListeners(signal).on(signal, handle);
  }
}
