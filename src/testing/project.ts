import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { BuildOptions } from "esbuild";
import type { V4WorkerOptions, V4WorkerOptionsShape } from "miniflare";
import { CLASSES, missingClass } from "../worker/classes.ts";

/** What it takes to build and run a Worker. */
export interface Project {
  /** The path of its module. */
  main: string;
  /** The path of its wrangler configuration, unless it is a module alone. */
  configuration?: string;
  /** Its build runs a command or searches folders, so nobody can tell which files it depends on. */
  readsUnknownFiles?: boolean;
  /** What its configuration says about imports and constants, for loading its declarations in Node. */
  build: Pick<BuildOptions, "define" | "alias" | "tsconfig">;
  /** Its compatibility settings, variables and bindings, in Miniflare's terms. */
  options: V4WorkerOptionsShape;
  /** Workers that stand behind some kinds of binding. */
  helpers: V4WorkerOptions[];
}

export const COMPATIBILITY_DATE = "2026-12-01";

export function isConfiguration(path: string): boolean {
  return /\.(toml|jsonc?)$/.test(path);
}

/** Reads a wrangler configuration, with the `.dev.vars` beside it. A module gets the least that an operator needs. */
export async function readProject(entry: string): Promise<Project> {
  if (!existsSync(entry))
    throw new Error(`${resolve(entry)} does not exist: name a wrangler.toml, or a Worker's module`);
  if (!isConfiguration(entry)) {
    const durableObjects = Object.fromEntries(
      Object.entries(CLASSES).map(([binding, className]) => [binding, { className, useSQLite: true }]),
    );
    return { main: resolve(entry), build: {}, options: { durableObjects }, helpers: [] };
  }

  // Loading wrangler is slow, so a module does without.
  const wrangler = await import("wrangler");
  const config = wrangler.unstable_readConfig({ config: resolve(entry) }, { hideWarnings: true });
  const { main, define, workerOptions, externalWorkers } = wrangler.unstable_getMiniflareWorkerOptions(
    config,
    process.env.CLOUDFLARE_ENV,
    { overrides: { enableContainers: false } },
  );
  if (!main) throw new Error(`${entry} has no \`main\`: set it to the module that exports the operator`);
  // wrangler's build applies the rules, and gives the modules that they match.
  const { modulesRules, ...options } = workerOptions;
  const tsconfig = config.tsconfig && resolve(dirname(entry), config.tsconfig);
  return {
    main,
    configuration: resolve(entry),
    readsUnknownFiles: Boolean(config.build.command || config.find_additional_modules),
    build: { define, alias: config.alias, tsconfig },
    options: options as V4WorkerOptionsShape,
    helpers: externalWorkers,
  };
}

/** Throws unless each class is bound and, if the module's `exports` are known, exported. */
export function checkClasses({ main, configuration, options }: Project, exports: readonly string[] | undefined): void {
  // If a configuration has its bindings only in `[env.*]` sections, none are seen here. Then check just the exports.
  const bindings: NonNullable<typeof options.durableObjects> = options.durableObjects?.RECONCILER
    ? options.durableObjects
    : CLASSES;
  const missing = missingClass((binding) => {
    const bound = bindings[binding];
    const name = typeof bound === "object" ? bound.className : bound;
    return name !== undefined && (exports?.includes(name) ?? true);
  });
  if (missing) throw new Error(`${configuration ?? main}: ${missing}`);
}

/** The files beside the code that `readProject` depends on, whether or not they exist. */
export function configurationFiles(entry: string): string[] {
  if (!isConfiguration(entry)) return [];
  const suffixes = process.env.CLOUDFLARE_ENV ? ["", `.${process.env.CLOUDFLARE_ENV}`] : [""];
  const secrets = suffixes.flatMap((suffix) => [`.dev.vars${suffix}`, `.env${suffix}`]);
  return [entry, ...secrets.map((name) => join(dirname(entry), name))].map((path) => resolve(path));
}
