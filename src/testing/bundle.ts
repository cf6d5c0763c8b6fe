import { SourceMap } from "node:module";
import { cachedBuild } from "./build-cache.ts";
import type { Project } from "./project.ts";
import type { Upload } from "./wrangler-build.ts";

/** A Worker as wrangler builds it, ready for Miniflare. */
export interface Bundle extends Pick<Upload, "sourceMap" | "exports"> {
  /** The first is the main module, named `SCRIPT`. */
  modules: { type: Upload["modules"][number]["type"]; path: string; contents: string | Uint8Array<ArrayBuffer> }[];
  /** Rewrites the frames of a stack trace to point at the sources. */
  locate(stack: string): string;
}

/** The main module's name in workerd's stack traces. */
export const SCRIPT = "outrigger-bundle.js";
const FRAME = /[^\s(]*outrigger-bundle\.js:(\d+):(\d+)/g;

export async function bundle(project: Project): Promise<Bundle> {
  const { modules, sourceMap, exports } = await cachedBuild(project);
  let map: SourceMap | undefined;
  return {
    sourceMap,
    exports,
    modules: modules.map(({ name, type, base64 }, i) => {
      const bytes = Buffer.from(base64, "base64");
      const isBinary = type === "CompiledWasm" || type === "Data";
      return { type, path: i === 0 ? SCRIPT : name, contents: isBinary ? new Uint8Array(bytes) : bytes.toString() };
    }),
    locate: (stack) =>
      stack.replace(FRAME, (frame, line: string, column: string) => {
        if (sourceMap === undefined) return frame;
        map ??= new SourceMap(JSON.parse(sourceMap));
        const origin = map.findOrigin(Number(line), Number(column));
        return "fileName" in origin ? `${origin.fileName}:${origin.lineNumber}:${origin.columnNumber}` : frame;
      }),
  };
}
