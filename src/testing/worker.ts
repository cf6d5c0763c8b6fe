import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import { build } from "esbuild";
import { convertV4MiniflareOptions, Miniflare, type MiniflareOptions } from "miniflare";
import { reservePort } from "./ports.ts";

export type LogLine = { level: string; message: string } & Record<string, unknown>;

export interface WorkerOptions {
  /** The module that exports the operator. */
  entry: string;
  /** Variables and secrets. The two that Outrigger needs are made up unless given; `undefined` leaves one out. */
  vars?: Record<string, unknown>;
  port?: number;
  /** Where Durable Objects keep their storage. */
  stateDirectory: string;
  onLog?(line: LogLine): void;
  /** @internal Also serves on a socket of workerd's own, at `miniflare.unsafeGetDirectURL()`. */
  direct?: boolean;
  /** @internal Never evicts an idle Durable Object. */
  keepInMemory?: boolean;
}

/** An operator in real workerd, on loopback. */
export interface LocalWorker {
  readonly url: string;
  readonly adminToken: string;
  readonly miniflare: Miniflare;
  /** The module that is deployed now. */
  readonly entry: string;
  /** Calls an admin route, and gives its JSON. Throws unless it succeeds. */
  admin<T = unknown>(method: string, path: string, body?: unknown): Promise<T>;
  /** What the Reconciler of this name stores, as JSON, or `undefined` if it stores nothing. */
  inspect(name: string): Promise<string | undefined>;
  /** Restarts workerd with freshly built code, keeping the port and the storage. */
  deploy(changes?: Partial<Pick<WorkerOptions, "entry" | "vars">>): Promise<void>;
  stop(): Promise<void>;
}

export const WORKER_NAME = "outrigger";
export const COMPATIBILITY_DATE = "2026-12-01";

/** A stub held from Node would keep its object from being evicted, so a second Worker does the asking. */
const INSPECTOR = `export default {
  fetch: async (request, env) => new Response(await env.RECONCILER.getByName(await request.text()).inspect()),
};`;

export async function startWorker(options: WorkerOptions): Promise<LocalWorker> {
  const reservation = options.port === undefined ? await reservePort() : undefined;
  const port = options.port ?? reservation?.port;
  let { entry } = options;
  let vars: Record<string, unknown> = {
    OUTRIGGER_SECRET: randomSecret(),
    OUTRIGGER_ADMIN_TOKEN: randomSecret(),
    ...options.vars,
  };

  async function configuration(): Promise<MiniflareOptions> {
    const durable = (className: string) => ({
      className,
      useSQLite: true,
      unsafePreventEviction: options.keepInMemory,
    });
    const shared = { modules: true, compatibilityDate: COMPATIBILITY_DATE };
    return convertV4MiniflareOptions({
      workers: [
        {
          ...shared,
          name: WORKER_NAME,
          script: await bundle(entry),
          unsafeDirectSockets: options.direct ? [{ host: "127.0.0.1" }] : undefined,
          bindings: JSON.parse(JSON.stringify(vars)),
          durableObjects: {
            RECONCILER: durable("Reconciler"),
            CLUSTER_HUB: durable("ClusterHub"),
            FLEET: durable("Fleet"),
          },
        },
        {
          ...shared,
          name: "inspector",
          script: INSPECTOR,
          durableObjects: { RECONCILER: { className: "Reconciler", scriptName: WORKER_NAME } },
        },
      ],
      host: "127.0.0.1",
      port,
      // Otherwise starting asks Cloudflare for a sample of request metadata.
      cf: false,
      resourcePersistencePath: options.stateDirectory,
      handleStructuredLogs: ({ level, message }) => options.onLog?.(parseLine(level, message)),
    });
  }

  const miniflare = new Miniflare(await configuration());
  async function stop(): Promise<void> {
    await miniflare.dispose();
    await reservation?.release();
  }
  const { origin: url } = await miniflare.ready.catch(async (error: unknown) => {
    await stop().catch(() => {});
    throw error;
  });

  return {
    url,
    miniflare,
    stop,
    get entry() {
      return entry;
    },
    get adminToken() {
      return String(vars.OUTRIGGER_ADMIN_TOKEN);
    },

    async admin<T>(method: string, path: string, body?: unknown): Promise<T> {
      const headers = { authorization: `Bearer ${vars.OUTRIGGER_ADMIN_TOKEN}`, "content-type": "application/json" };
      const response = await fetch(url + path, {
        method,
        headers,
        body: body === undefined ? undefined : JSON.stringify(body),
      });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
      return (text ? JSON.parse(text) : undefined) as T;
    },

    async inspect(name) {
      const inspector = await miniflare.getWorker("inspector");
      return (await (await inspector.fetch("http://inspector/", { method: "POST", body: name })).text()) || undefined;
    },

    async deploy(changes = {}) {
      entry = changes.entry ?? entry;
      vars = { ...vars, ...changes.vars };
      await miniflare.setOptions(await configuration());
      await miniflare.ready;
    },
  };
}

export function randomSecret(): string {
  return randomBytes(24).toString("base64url");
}

/** Builds the entry with the conditions that wrangler uses. */
async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [resolve(entry)],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    logLevel: "silent",
  });
  return outputFiles[0]?.text ?? "";
}

function parseLine(level: string, message: string): LogLine {
  try {
    const line = JSON.parse(message) as Partial<LogLine> | null;
    if (typeof line?.message === "string") return { level, ...line, message: line.message };
  } catch {
    // Plain text from workerd, or from a controller's own console call.
  }
  return { level, message };
}
