import { randomBytes } from "node:crypto";
import { convertV4MiniflareOptions, Miniflare, type MiniflareOptions } from "miniflare";
import { type Bundle, bundle, SCRIPT } from "./bundle.ts";
import { reservePort } from "./ports.ts";
import { COMPATIBILITY_DATE, readProject } from "./project.ts";

export type LogLine = { level: string; message: string } & Record<string, unknown>;

export interface WorkerOptions {
  /** A wrangler configuration, or the module that exports the operator. */
  entry: string;
  /**
   * Variables and secrets, over those of the configuration. The two that Outrigger needs are made up unless given here;
   * `undefined` passes nothing.
   */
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
  /** @internal */
  readonly miniflare: Miniflare;
  /** @internal What is deployed now. */
  readonly entry: string;
  /** Calls an admin route, and gives its JSON. Throws unless it succeeds. */
  admin<T = unknown>(method: string, path: string, body?: unknown): Promise<T>;
  /** @internal What the Reconciler of this name stores, as JSON, or `undefined` if it stores nothing. */
  inspect(name: string): Promise<string | undefined>;
  /** Restarts workerd with freshly built code, keeping the port and the storage. If that fails, the old code stays. */
  deploy(changes?: Partial<Pick<WorkerOptions, "entry" | "vars">>): Promise<void>;
  stop(): Promise<void>;
}

export const WORKER_NAME = "outrigger";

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

  let current: MiniflareOptions;
  let miniflare: Miniflare;
  try {
    current = await configure({ ...options, port, vars });
    miniflare = new Miniflare(current);
  } catch (error) {
    await reservation?.release();
    throw error;
  }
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
      const next = { entry: changes.entry ?? entry, vars: { ...vars, ...changes.vars } };
      const configuration = await configure({ ...options, port, ...next });
      try {
        await miniflare.setOptions(configuration);
      } catch (error) {
        await miniflare.setOptions(current).catch(() => {});
        throw error;
      }
      await miniflare.ready;
      ({ entry, vars } = next);
      current = configuration;
    },
  };
}

async function configure(options: WorkerOptions): Promise<MiniflareOptions> {
  const { entry, vars, port, stateDirectory, onLog, direct, keepInMemory } = options;
  const project = await readProject(entry);
  const { script, locate } = await bundle(project);
  const durableObjects = Object.entries(project.options.durableObjects ?? {}).map(([binding, object]) => [
    binding,
    keepInMemory && typeof object === "object" ? { ...object, unsafePreventEviction: true } : object,
  ]);
  return convertV4MiniflareOptions({
    workers: [
      {
        ...project.options,
        name: WORKER_NAME,
        compatibilityDate: project.options.compatibilityDate ?? COMPATIBILITY_DATE,
        modules: true,
        script,
        scriptPath: SCRIPT,
        durableObjects: Object.fromEntries(durableObjects),
        unsafeDirectSockets: direct ? [{ host: "127.0.0.1" }] : undefined,
        bindings: { ...project.options.bindings, ...JSON.parse(JSON.stringify(vars)) },
      },
      {
        name: "inspector",
        compatibilityDate: COMPATIBILITY_DATE,
        modules: true,
        script: INSPECTOR,
        durableObjects: { RECONCILER: { className: "Reconciler", scriptName: WORKER_NAME } },
      },
      ...project.helpers,
    ],
    host: "127.0.0.1",
    port,
    // Otherwise starting asks Cloudflare for a sample of request metadata.
    cf: false,
    resourcePersistencePath: stateDirectory,
    handleStructuredLogs: ({ level, message }) => onLog?.(parseLine(level, message, locate)),
  });
}

export function randomSecret(): string {
  return randomBytes(24).toString("base64url");
}

function parseLine(level: string, message: string, locate: Bundle["locate"]): LogLine {
  try {
    const line = JSON.parse(message) as Partial<LogLine> | null;
    if (typeof line?.stack === "string") line.stack = locate(line.stack);
    if (typeof line?.message === "string") return { level, ...line, message: line.message };
  } catch {
    // Plain text from workerd, or from a controller's own console call.
  }
  return { level, message: locate(message) };
}
