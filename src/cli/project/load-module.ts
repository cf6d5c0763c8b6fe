import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { BuildFailure, BuildOptions, Plugin } from "esbuild";
import { loadEsbuild } from "../../testing/toolchain.ts";

/** Every export is an empty class, so that a Worker's modules can be loaded, though not run. */
const withoutCloudflare: Plugin = {
  name: "without-cloudflare",
  setup(bundler) {
    bundler.onResolve({ filter: /^cloudflare:/ }, ({ path }) => ({ path, namespace: "stub" }));
    bundler.onLoad({ filter: /^/, namespace: "stub" }, () => ({
      // esbuild copies a module's own properties but keeps its prototype.
      contents: "module.exports = Object.create(new Proxy({}, { get: () => class {} }));",
    }));
  },
};

/**
 * Runs TypeScript modules written for a Worker in this process, and gives the exports of each.
 * They are bundled together, so whatever two of them import is the same value in both.
 */
export async function loadModules(
  paths: readonly string[],
  options: Pick<BuildOptions, "define" | "alias" | "tsconfig"> = {},
): Promise<Record<string, unknown>[]> {
  for (const path of paths) {
    const found = await stat(path).catch(() => undefined);
    if (!found?.isFile()) throw new Error(`${path} is not a file: name a TypeScript or JavaScript module`);
  }
  const imports = paths.map((path, i) => `import * as m${i} from ${JSON.stringify(resolve(path))};`);
  const contents = `${imports.join("\n")}\nexport default [${paths.map((_, i) => `m${i}`)}];`;
  const directory = await mkdtemp(join(tmpdir(), "outrigger-"));
  const outfile = join(directory, "modules.mjs");
  try {
    await loadEsbuild()
      .build({
        ...options,
        stdin: { contents, resolveDir: process.cwd() },
        outfile,
        bundle: true,
        format: "esm",
        platform: "node",
        logLevel: "silent",
        plugins: [withoutCloudflare],
        // The same file types that wrangler can import.
        loader: { ".txt": "text", ".html": "text", ".sql": "text", ".bin": "binary", ".wasm": "empty" },
        banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
      })
      .catch(({ errors = [], message }: BuildFailure) => {
        const lines = errors.map(({ location: at, text }) => (at ? `${at.file}:${at.line}: ${text}` : text));
        throw new Error(lines.join("\n") || message);
      });
    const bundle = await import(pathToFileURL(outfile).href).catch((cause: unknown) => {
      throw new Error(`${paths.join(", ")} failed while loading`, { cause });
    });
    return bundle.default;
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
