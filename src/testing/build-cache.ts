// A build takes wrangler seconds, and every test file needs one. So a build is kept until a file that it read changes.
import { hash, randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { COMPATIBILITY_DATE, type Project } from "./project.ts";
import { WRANGLER } from "./toolchain.ts";
import { buildWithWrangler, type Upload } from "./wrangler-build.ts";

interface KeptBuild {
  upload: Upload;
  /** The stamp of each file that could have changed it. */
  stamps: Record<string, string>;
}

const KEEP_MS = 24 * 3_600_000;
/** The variables by which wrangler builds differently. */
const VARIABLES = /^(NODE_ENV|CLOUDFLARE_ENV|WRANGLER_BUILD_.*)$/;

export async function cachedBuild(project: Project): Promise<Upload> {
  const directory = resolve(".wrangler/outrigger");
  const variables = Object.entries(process.env).filter(([name]) => VARIABLES.test(name));
  const file = join(
    directory,
    `${hash("sha256", JSON.stringify([project.main, project.configuration ?? COMPATIBILITY_DATE, variables.sort()]))}.json`,
  );
  const kept = await readFile(file, "utf8")
    .then((text): KeptBuild => JSON.parse(text))
    .catch(() => undefined);
  if (kept && Object.entries(kept.stamps).every(([path, stamp]) => stampOf(path) === stamp)) return kept.upload;

  await mkdir(directory, { recursive: true });
  const startedAt = Date.now();
  const upload = await buildWithWrangler(project, directory);
  // wrangler does not say which files its other modules, such as text and WebAssembly, came from.
  if (!upload.inputs || upload.modules.length > 1 || project.readsUnknownFiles) return upload;
  const paths = filesBehind(project, upload.inputs);
  const stamps = Object.fromEntries(paths.map((path) => [path, stampOf(path)]));
  // A file that was saved during the build may or may not be in it.
  if (paths.some((path) => (statOf(path)?.ctimeMs ?? 0) >= startedAt)) return upload;

  // Test files run side by side, and none must read half of a file.
  const partial = `${file}.${randomUUID()}`;
  await writeFile(partial, JSON.stringify({ upload, stamps } satisfies KeptBuild));
  await rename(partial, file);
  for (const name of await readdir(directory)) {
    const path = join(directory, name);
    if ((statOf(path)?.mtimeMs ?? startedAt) < startedAt - KEEP_MS) await rm(path, { recursive: true, force: true });
  }
  return upload;
}

/** The inputs, and the files above them that decide how an import is resolved, whether or not those exist. */
function filesBehind({ configuration, build }: Project, inputs: readonly string[]): string[] {
  const folders = new Set<string>();
  for (const input of inputs) {
    for (let folder = dirname(input); !folders.has(folder); folder = dirname(folder)) folders.add(folder);
  }
  const names = ["package.json", "package-lock.json", "tsconfig.json", "tsconfig.base.json"];
  const deciding = [...folders].flatMap((folder) => names.map((name) => join(folder, name)));
  return [WRANGLER, import.meta.filename, configuration ?? [], build.tsconfig ?? [], inputs, deciding].flat();
}

/** The time of the last change is one that no copy or checkout can set back. */
function stampOf(path: string): string {
  const found = statOf(path);
  return found ? `${found.ino} ${found.size} ${found.ctimeMs}` : "absent";
}

function statOf(path: string) {
  return statSync(path, { throwIfNoEntry: false });
}
