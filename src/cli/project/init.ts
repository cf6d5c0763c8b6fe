import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { print } from "../output.ts";
import { packageRoot } from "../package-root.ts";
import { originOf } from "./origin.ts";

const TEMPLATE = "templates/operator";
const PLACEHOLDER = "my-operator";

type Ranges = Record<string, string>;

/** Writes a working operator into `directory`, and overwrites nothing. */
export async function init(directory: string): Promise<void> {
  if (directory === "") throw new Error("name a directory for the new project, or . for this one");
  const target = resolve(directory);
  const files = await projectFiles(nameFor(target));
  const taken = [...files.keys()].filter((path) => existsSync(join(target, path)));
  if (taken.length > 0) throw new Error(`${directory} already has ${taken.join(", ")}: name a new or empty directory`);

  for (const [path, text] of files) {
    await mkdir(dirname(join(target, path)), { recursive: true });
    await writeFile(join(target, path), text, { flag: "wx" });
  }
  const enter = target === process.cwd() ? [] : [`cd ${shellWord(directory)}`];
  const steps = [...enter, "npm install", "npm test", "npm run dev"];
  print([`Made an operator in ${target}. Next:`, "", ...steps.map((step) => `  ${step}`)]);
}

async function projectFiles(name: string): Promise<Map<string, string>> {
  const root = packageRoot();
  const template = join(root, TEMPLATE);
  const files = new Map<string, string>();
  for (const entry of await readdir(template, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const path = join(entry.parentPath, entry.name);
    // Under their own names, npm would drop the one from the package, and tools would obey the other in the checkout.
    const wanted = relative(template, path).replace("_gitignore", ".gitignore").replace("_tsconfig", "tsconfig");
    files.set(wanted, (await readFile(path, "utf8")).replaceAll(PLACEHOLDER, name));
  }

  const ours = JSON.parse(await readFile(join(root, "package.json"), "utf8")) as Record<string, Ranges>;
  const ranges = { ...ours.dependencies, ...ours.peerDependencies, ...ours.devDependencies };
  const asOurs = (...names: string[]): object => Object.fromEntries(names.map((one) => [one, ranges[one]]));
  const { spec, folder } = await originOf(root);
  const manifest = {
    name,
    private: true,
    type: "module",
    scripts: {
      dev: "outrigger dev --apply sample.yaml",
      test: "vitest run",
      typecheck: "tsc",
      crds: "outrigger crds src/greeting.ts",
      deploy: "wrangler deploy",
    },
    dependencies: { outrigger: spec, ...asOurs("zod") },
    devDependencies: asOurs("@cloudflare/workers-types", "@types/node", "typescript", "vitest", "wrangler"),
  };
  files.set("package.json", `${JSON.stringify(manifest, undefined, 2)}\n`);
  if (folder) files.set(".npmrc", "# Copy Outrigger in. A link would bring a second zod.\ninstall-links=true\n");
  return files;
}

/** A name that both npm and Cloudflare accept. */
function nameFor(directory: string): string {
  const words =
    basename(directory)
      .toLowerCase()
      .slice(0, 54)
      .match(/[a-z0-9]+/g) ?? [];
  const name = words.join("-");
  // A package cannot depend on its namesake.
  return name === "" || name === "outrigger" ? PLACEHOLDER : name;
}

function shellWord(text: string): string {
  return /^[\w./][\w./-]*$/.test(text) ? text : `-- '${text.replaceAll("'", "'\\''")}'`;
}
