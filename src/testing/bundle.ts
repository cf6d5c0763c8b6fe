import { builtinModules, SourceMap } from "node:module";
import { resolve } from "node:path";
import { type BuildFailure, type BuildOptions, build } from "esbuild";
import type { Project } from "./project.ts";

export interface Bundle {
  script: string;
  /** Rewrites the frames of a stack trace to point at the sources. */
  locate(stack: string): string;
}

/** The script's name in workerd's stack traces. */
export const SCRIPT = "outrigger-bundle.js";
const FRAME = /[^\s(]*outrigger-bundle\.js:(\d+):(\d+)/g;

/** As near to wrangler's own as its API allows. */
export const BUILD_OPTIONS = {
  bundle: true,
  write: false,
  format: "esm",
  target: "es2024",
  conditions: ["workerd", "worker", "browser"],
  external: ["cloudflare:*", "node:*"],
  loader: { ".txt": "text", ".html": "text", ".sql": "text", ".bin": "binary" },
  logLevel: "silent",
} satisfies BuildOptions;

export async function bundle({ main, build: own, options }: Project): Promise<Bundle> {
  const withNode = options.compatibilityFlags?.some((flag) => flag.startsWith("nodejs_compat"));
  const { outputFiles } = await build({
    ...BUILD_OPTIONS,
    ...own,
    external: [...BUILD_OPTIONS.external, ...(withNode ? builtinModules : [])],
    entryPoints: [main],
    outfile: resolve(SCRIPT),
    sourcemap: "external",
    sourcesContent: false,
  }).catch(({ errors = [], message }: BuildFailure) => {
    const lines = errors.map(({ location: at, text }) =>
      at ? `${at.file}:${at.line}:${at.column + 1}: ${text}` : text,
    );
    throw new Error(lines.join("\n") || message);
  });
  const textOf = (name: string): string => outputFiles.find(({ path }) => path.endsWith(name))?.text ?? "";

  let map: SourceMap | undefined;
  return {
    script: textOf(SCRIPT),
    locate: (stack) =>
      stack.replace(FRAME, (frame, line: string, column: string) => {
        map ??= new SourceMap(JSON.parse(textOf(`${SCRIPT}.map`)));
        const origin = map.findOrigin(Number(line), Number(column));
        return "fileName" in origin ? `${origin.fileName}:${origin.lineNumber}:${origin.columnNumber}` : frame;
      }),
  };
}
