// Bundles the dashboard's script and styles into a module of the Worker. Installing, wrangler and run.sh each run this.
// It is plain JavaScript, because npm may install with a Node that cannot run TypeScript.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const at = (path) => fileURLToPath(new URL(`../src/worker/dashboard/${path}`, import.meta.url));

async function bundled(entry) {
  const options = { bundle: true, write: false, format: "esm", target: "es2024", minify: true };
  const { outputFiles } = await build({ ...options, entryPoints: [at(`browser/${entry}`)] });
  return JSON.stringify(outputFiles[0].text);
}

const file = at("bundle.generated.ts");
const text = `// Made from browser/ by scripts/bundle-dashboard.js.
// The script includes hono (MIT, Yusuke Wada and Hono contributors) and p-map (MIT, Sindre Sorhus).
export const SCRIPT: string = ${await bundled("main.tsx")};
export const STYLES: string = ${await bundled("styles.css")};
`;
// A needless write would reload `wrangler dev`, and could be half done when another build reads the file.
if (!existsSync(file) || readFileSync(file, "utf8") !== text) writeFileSync(file, text);
