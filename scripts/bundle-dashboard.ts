// Bundles the dashboard's script and styles into a module of the Worker. Usage: npm run dashboard
// The result is committed, so that `wrangler deploy` needs no build step, in a checkout or in a user's project.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const FOLDER = fileURLToPath(new URL("../src/worker/dashboard", import.meta.url));
export const BUNDLE_FILE = join(FOLDER, "bundle.generated.ts");

async function bundled(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [join(FOLDER, "browser", entry)],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    // Short names are chosen by how often letters occur in every imported file, so any edit there would change them.
    minifyIdentifiers: false,
    minifySyntax: true,
    minifyWhitespace: true,
  });
  return outputFiles[0]?.text ?? "";
}

export async function dashboardModule(): Promise<string> {
  const [script, styles] = await Promise.all([bundled("main.tsx"), bundled("styles.css")]);
  return [
    "// Made from browser/ by `npm run dashboard`. Do not edit it, and settle a conflict by running that again.",
    "// The script includes hono (MIT, Yusuke Wada and Hono contributors) and p-map (MIT, Sindre Sorhus).",
    `export const SCRIPT: string = ${JSON.stringify(script)};`,
    `export const STYLES: string = ${JSON.stringify(styles)};`,
    "",
  ].join("\n");
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await writeFile(BUNDLE_FILE, await dashboardModule());
