// Makes the one file that the relay's image holds. Usage: node scripts/bundle-relay.ts [dist/relay.mjs]
import { fileURLToPath } from "node:url";
import { build, type Metafile } from "esbuild";

/** What the image passes to Node before the bundle's path. */
export const NODE_FLAGS: readonly string[] = ["--max-semi-space-size=4"];

export async function bundleRelay(outFile: string): Promise<Metafile> {
  const { metafile } = await build({
    entryPoints: [fileURLToPath(new URL("../src/cli/install/relay-main.ts", import.meta.url))],
    outfile: outFile,
    bundle: true,
    minify: true,
    metafile: true,
    format: "esm",
    platform: "node",
    target: "node22",
    logLevel: "warning",
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  });
  return metafile;
}

if (import.meta.main) await bundleRelay(process.argv[2] ?? "dist/relay.mjs");
