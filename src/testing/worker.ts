import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Miniflare, MiniflareOptions } from "miniflare";
import { stringifyJson } from "../kube/json.ts";
import type { WorkerTiming } from "../protocol/timing.ts";
import { forUpload } from "../runtime/observe/stacks.ts";
import { type Bundle, bundle } from "./bundle.ts";
import { reservePort } from "./ports.ts";
import { COMPATIBILITY_DATE, checkClasses, type Project, readProject } from "./project.ts";
import { loadMiniflare } from "./toolchain.ts";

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
  /** @internal Hands the Worker its source map after each deploy, as `outrigger source-map` does. */
  mapStacks?: boolean;
  /** @internal Also serves on a socket of workerd's own, at `miniflare.unsafeGetDirectURL()`. */
  direct?: boolean;
  /** @internal Never evicts an idle Durable Object. */
  keepInMemory?: boolean;
  /** @internal Replaces some of the Worker's delays. A relay needs the same `LinkTiming`. */
  timing?: Partial<WorkerTiming> | undefined;
  /** @internal */
  wrapper?: Wrapper | undefined;
}

/** A module to run in place of the main one, which it imports as `SCRIPT`. */
export interface Wrapper {
  source: string;
  /** Answers the JSON that the module posts to its binding `OUTRIGGER_TEST_KIT`. */
  answer(question: unknown): unknown;
}

/** An operator in real workerd, on loopback. */
export interface LocalWorker {
  readonly url: string;
  readonly adminToken: string;
  /** @internal */
  readonly miniflare: Miniflare;
  /** @internal */
  readonly wrapper: Wrapper | undefined;
  /** Calls an admin route, and gives its JSON. Throws unless it succeeds. */
  admin<T = unknown>(method: string, path: string, body?: unknown): Promise<T>;
  /** @internal */
  hasWebhooks(): Promise<boolean>;
  /** @internal What the Reconciler of this name stores, as JSON, or `undefined` if it stores nothing. */
  inspect(name: string): Promise<string | undefined>;
  /** Restarts workerd with freshly built code, keeping the port and the storage. If that fails, the old code stays. */
  deploy(changes?: Partial<Pick<WorkerOptions, "entry" | "vars">>): Promise<void>;
  /** @internal `timing` changes some of the delays that the Worker started with, until the next deploy. */
  deploy(changes: Pick<WorkerOptions, "wrapper" | "vars" | "timing">): Promise<void>;
  /** Runs the Worker's `scheduled` handler as this cron trigger would, and waits for it. Throws if it fails. */
  scheduled(cron: string): Promise<void>;
  stop(): Promise<void>;
}

/** @internal On a busy machine a hub or a relay can take seconds to answer, and a status would then leave it out. */
export const PATIENT: Partial<WorkerTiming> = { glance: 30_000 };

export const WORKER_NAME = "outrigger";

/** A stub held from Node would keep its object from being evicted, so a second Worker does the asking. */
const INSPECTOR = `export default {
  fetch: async (request, env) => new Response(await env.RECONCILER.getByName(await request.text()).inspect()),
};`;

export async function startWorker(options: WorkerOptions): Promise<LocalWorker> {
  const reservation = options.port === undefined ? await reservePort() : undefined;
  const port = options.port ?? reservation?.port;
  let { entry, wrapper } = options;
  let vars: Record<string, unknown> = {
    OUTRIGGER_SECRET: randomSecret(),
    OUTRIGGER_ADMIN_TOKEN: randomSecret(),
    ...options.vars,
  };

  let current: Configuration;
  let miniflare: Miniflare;
  try {
    current = await configure({ ...options, port, vars });
    miniflare = new (loadMiniflare().Miniflare)(current.miniflare);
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

  /** A Worker that is not set up refuses the map, and says why to whoever calls it next. */
  async function uploadSourceMap(): Promise<void> {
    if (!options.mapStacks || current.sourceMap === undefined) return;
    const headers = { authorization: `Bearer ${vars.OUTRIGGER_ADMIN_TOKEN}` };
    const body = JSON.stringify(forUpload(current.sourceMap));
    await fetch(`${url}/v1/source-map`, { method: "PUT", headers, body }).then(
      (response) => response.text(),
      () => {},
    );
  }
  await uploadSourceMap();

  return {
    url,
    miniflare,
    stop,
    get wrapper() {
      return wrapper;
    },
    get adminToken() {
      return String(vars.OUTRIGGER_ADMIN_TOKEN);
    },

    async admin<T>(method: string, path: string, body?: unknown): Promise<T> {
      const headers = { authorization: `Bearer ${vars.OUTRIGGER_ADMIN_TOKEN}`, "content-type": "application/json" };
      const response = await fetch(url + path, {
        method,
        headers,
        body: body === undefined ? undefined : stringifyJson(body),
      });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
      return (text ? JSON.parse(text) : undefined) as T;
    },

    async hasWebhooks() {
      const response = await fetch(`${url}/v1/webhooks`, {
        headers: { authorization: `Bearer ${vars.OUTRIGGER_ADMIN_TOKEN}` },
      });
      const text = await response.text();
      return response.ok && JSON.parse(text).webhooks.length > 0;
    },

    async inspect(name) {
      const inspector = await miniflare.getWorker("inspector");
      return (await (await inspector.fetch("http://inspector/", { method: "POST", body: name })).text()) || undefined;
    },

    async scheduled(cron) {
      const response = await fetch(`${url}/cdn-cgi/local/scheduled?${new URLSearchParams({ cron })}`);
      const outcome = await response.text();
      if (!response.ok) throw new Error(`the Worker's scheduled handler ended with "${outcome}"; its log says why`);
    },

    async deploy(changes: Partial<WorkerOptions> = {}) {
      const next = {
        entry: changes.entry ?? entry,
        wrapper: changes.wrapper ?? wrapper,
        vars: { ...vars, ...changes.vars },
      };
      const timing = changes.timing ? { ...options.timing, ...changes.timing } : options.timing;
      const configuration = await configure({ ...options, port, ...next, timing });
      try {
        await miniflare.setOptions(configuration.miniflare);
      } catch (error) {
        await miniflare.setOptions(current.miniflare).catch(() => {});
        throw error;
      }
      await miniflare.ready;
      ({ entry, wrapper, vars } = next);
      current = configuration;
      await uploadSourceMap();
    },
  };
}

interface Configuration {
  miniflare: MiniflareOptions;
  sourceMap: string | undefined;
}

async function configure(options: WorkerOptions): Promise<Configuration> {
  const { entry, vars, port, stateDirectory, onLog, direct, keepInMemory, wrapper, timing } = options;
  const project = await readProject(entry);
  const { modules, sourceMap, exports, locate } = await bundle(project);
  checkClasses(project, exports);
  const durableObjects = Object.entries(project.options.durableObjects ?? {}).map(([binding, object]) => [
    binding,
    keepInMemory && typeof object === "object" ? { ...object, unsafePreventEviction: true } : object,
  ]);
  const miniflare = loadMiniflare().convertV4MiniflareOptions({
    workers: [
      {
        ...project.options,
        name: WORKER_NAME,
        compatibilityDate: project.options.compatibilityDate ?? COMPATIBILITY_DATE,
        modulesRoot: "/",
        modules: [
          ...(wrapper === undefined
            ? []
            : [{ type: "ESModule", path: "wrapper.js", contents: wrapper.source } as const]),
          ...modules,
        ].map((module) => ({ ...module, path: join("/", module.path) })),
        ...(wrapper && wrapperNeeds(project.options, wrapper)),
        durableObjects: Object.fromEntries(durableObjects),
        unsafeDirectSockets: direct ? [{ host: "127.0.0.1" }] : undefined,
        bindings: {
          ...project.options.bindings,
          ...JSON.parse(JSON.stringify({ ...vars, OUTRIGGER_TEST_TIMING: timing })),
        },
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
    // Serves /cdn-cgi/local/scheduled, as `wrangler dev` does.
    unsafeTriggerHandlers: true,
    resourcePersistencePath: stateDirectory,
    handleStructuredLogs: ({ level, message }) => onLog?.(parseLine(level, message, locate)),
  });
  return { miniflare, sourceMap };
}

/** Adds a wrapper's binding to the project's, and `AsyncLocalStorage`, which an older compatibility date lacks. */
function wrapperNeeds({ serviceBindings, compatibilityFlags = [] }: Project["options"], { answer }: Wrapper) {
  const OUTRIGGER_TEST_KIT = async (request: { json(): Promise<unknown> }) =>
    loadMiniflare().Response.json(answer(await request.json()));
  return {
    serviceBindings: { ...serviceBindings, OUTRIGGER_TEST_KIT },
    compatibilityFlags: [...new Set([...compatibilityFlags, "nodejs_als"])],
  };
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
