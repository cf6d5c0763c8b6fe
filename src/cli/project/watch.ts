import type { Plugin } from "esbuild";
import { configurationFiles, readProject } from "../../testing/project.ts";
import { loadEsbuild } from "../../testing/toolchain.ts";

/**
 * Calls `changed` now, and after each change to the Worker's configuration or to a file that it imports, never twice
 * at once. Gives a function that stops it. esbuild does the watching, as it knows which missing files would matter.
 * What it builds is thrown away, and its errors with it.
 */
export async function watchProject(entry: string, changed: () => Promise<void>): Promise<() => Promise<void>> {
  const project: Plugin = {
    name: "project",
    setup(bundler) {
      bundler.onResolve({ filter: /^project$/ }, ({ kind }) =>
        kind === "entry-point" ? { path: entry, namespace: "project" } : undefined,
      );
      bundler.onLoad({ filter: /^/, namespace: "project" }, async () => {
        // `changed` will come upon the same error, and report it.
        const found = await readProject(entry).catch(() => undefined);
        const contents = found ? `export * from ${JSON.stringify(found.main)};` : "";
        return { contents, resolveDir: process.cwd(), watchFiles: configurationFiles(entry) };
      });
      bundler.onEnd(changed);
    },
  };
  const watcher = await loadEsbuild().context({
    entryPoints: ["project"],
    plugins: [project],
    bundle: true,
    write: false,
    platform: "node",
    external: ["cloudflare:*"],
    loader: { ".html": "text", ".sql": "text", ".bin": "binary", ".wasm": "binary" },
    logLevel: "silent",
  });
  await watcher.watch();
  return () => watcher.dispose();
}
