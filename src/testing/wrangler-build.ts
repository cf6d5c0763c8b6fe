import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { promisify, stripVTControlCharacters } from "node:util";
import type { Metafile } from "esbuild";
import { COMPATIBILITY_DATE, type Project } from "./project.ts";
import { WRANGLER } from "./toolchain.ts";

/** The kinds of module that a Worker can have, by the content type that wrangler uploads each with. */
const MODULE_TYPES = {
  "application/javascript+module": "ESModule",
  "application/javascript": "CommonJS",
  "application/wasm": "CompiledWasm",
  "application/octet-stream": "Data",
  "text/plain": "Text",
} as const;

/** What `wrangler deploy` would upload. */
export interface Upload {
  /** The main module comes first. */
  modules: { name: string; type: (typeof MODULE_TYPES)[keyof typeof MODULE_TYPES]; base64: string }[];
  /** Of the main module, with paths from the working directory. Absent if wrangler is set not to make one. */
  sourceMap: string | undefined;
  /** The names that the main module exports, and the files that it is made of. Absent if wrangler does not bundle. */
  exports: string[] | undefined;
  inputs: string[] | undefined;
}

/** With these, a dry run calls nothing. Hiding the banner is what skips the check for updates. */
const OFFLINE = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_NO_SKILLS_UPDATE_PROMPTS: "true",
  WRANGLER_WRITE_LOGS: "false",
};

/** Runs `wrangler deploy --dry-run`, in a folder under `scratch`. wrangler has no function that only builds. */
export async function buildWithWrangler({ main, configuration }: Project, scratch: string): Promise<Upload> {
  const directory = await mkdtemp(join(scratch, "build-"));
  const [outdir, outfile, metafile] = [join(directory, "out"), join(directory, "upload"), join(directory, "meta.json")];
  const config = configuration ?? join(directory, "wrangler.json");
  try {
    if (!configuration) {
      await writeFile(config, JSON.stringify({ name: "outrigger", main, compatibility_date: COMPATIBILITY_DATE }));
    }
    const flags = [`--config=${config}`, `--outdir=${outdir}`, `--outfile=${outfile}`, `--metafile=${metafile}`];
    const env = { ...process.env, ...OFFLINE, ...(!configuration && { CLOUDFLARE_ENV: undefined }) };
    const args = [WRANGLER, "deploy", "--dry-run", "--containers-rollout=none", ...flags];
    await promisify(execFile)(process.execPath, args, { env }).catch((error: Error & { stderr?: string }) => {
      throw new Error(stripVTControlCharacters(error.stderr ?? "").trim() || error.message);
    });

    const modules = await modulesIn(await readFile(outfile));
    const map = await jsonIfPresent<{ sources: string[] }>(join(outdir, `${modules[0]?.name}.map`));
    const meta = await jsonIfPresent<Metafile>(metafile);
    const sources = map?.sources.map((source) => relative("", resolve(outdir, source)));
    return {
      modules,
      sourceMap: map && JSON.stringify({ ...map, sourceRoot: undefined, sources }),
      exports: meta && Object.values(meta.outputs).flatMap(({ exports }) => exports),
      inputs: meta && Object.keys(meta.inputs).map((input) => resolve(dirname(config), input)),
    };
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

/** The file is the multipart body of the upload, whose first line is its boundary. */
async function modulesIn(body: Buffer): Promise<Upload["modules"]> {
  const headers = {
    "content-type": `multipart/form-data; boundary=${body.toString("latin1", 2, body.indexOf("\r\n"))}`,
  };
  const form = await new Response(new Uint8Array(body), { headers }).formData();
  const { main_module: main } = JSON.parse(String(form.get("metadata"))) as { main_module?: string };
  if (main === undefined) throw new Error("the Worker's module has no default export: export the operator");
  const modules: Upload["modules"] = [];
  for (const [name, part] of form) {
    if (typeof part === "string" || !(part.type in MODULE_TYPES)) continue;
    const type = MODULE_TYPES[part.type as keyof typeof MODULE_TYPES];
    const module = { name, type, base64: Buffer.from(await part.arrayBuffer()).toString("base64") };
    if (name === main) modules.unshift(module);
    else modules.push(module);
  }
  return modules;
}

async function jsonIfPresent<T>(file: string): Promise<T | undefined> {
  return existsSync(file) ? JSON.parse(await readFile(file, "utf8")) : undefined;
}
