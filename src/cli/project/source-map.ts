import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { forUpload } from "../../runtime/observe/stacks.ts";
import { adminClient, adminCommand, type CommonFlags, Refusal, v1 } from "../admin/client.ts";
import { show } from "../output.ts";

/** Just after a deploy, a request can still reach the version before it, which refuses the map. */
const RETRY_DELAYS_MS = [2000, 4000, 8000];

export function sourceMapCommand(): Command {
  return adminCommand("source-map", "give the Worker its source map, so that `why` shows failing lines of your source")
    .argument("<path>", "the folder that `wrangler deploy --outdir` wrote, or the .map file in it")
    .action(async (path: string, flags: CommonFlags) => {
      const client = adminClient(flags);
      const file = await mapFile(path);
      const map = forUpload(await readFile(file, "utf8"));
      if (!map) throw new Error(`${file} is not a source map`);
      for (const delay of [...RETRY_DELAYS_MS, undefined]) {
        try {
          const stored = await client.call(v1["source-map"].$put, { json: map });
          return show(flags, stored, () => [`Stored ${file} for version ${stored.code}.`]);
        } catch (error) {
          if (!(error instanceof Refusal) || error.status !== 409 || delay === undefined) throw error;
          await sleep(delay);
        }
      }
    });
}

async function mapFile(path: string): Promise<string> {
  if (!(await stat(path)).isDirectory()) return path;
  const [name, ...more] = (await readdir(path)).filter((entry) => entry.endsWith(".map"));
  if (name && more.length === 0) return join(path, name);
  throw new Error(
    name
      ? `${path} holds several source maps: name one`
      : `${path} holds no .map file: run \`wrangler deploy --outdir ${path}\``,
  );
}
