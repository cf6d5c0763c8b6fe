// The command, as the package holds it. Node takes longer to find and load hundreds of modules than to run most commands.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import { FOR_NODE } from "./bundle-relay.ts";

/** What every command loads. zod is left out: it must be the project's own, whose schemas `crds` reads. */
const BUNDLED = [
  "@exodus/bytes",
  "@jridgewell/trace-mapping",
  "@marcbachmann/cel-js",
  "commander",
  "hono",
  "js-yaml",
  "p-map",
  "rfc6902",
  "yaml",
];

/** Writes `main.js`, and a file for each part that a command loads only when it needs it. */
export async function bundleCommand(directory: string): Promise<void> {
  await build({
    ...FOR_NODE,
    entryPoints: [fileURLToPath(new URL("../src/cli/main.ts", import.meta.url))],
    outdir: directory,
    splitting: true,
    external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
      (name) => !BUNDLED.includes(name),
    ),
  });
}
