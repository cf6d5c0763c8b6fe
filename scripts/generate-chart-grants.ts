// Rewrites the chart's default permissions. Run it after changing what a shipped controller declares.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { manifestsFor } from "../src/cli/manifests/manifests.ts";
import { NAME } from "../src/cli/manifests/objects.ts";

export const GRANTS_FILE = join(import.meta.dirname, "../deploy/chart/grants.yaml");

export async function chartGrants(): Promise<string> {
  const operator = join(import.meta.dirname, "../worker.ts");
  const values = await manifestsFor({ operator, helmValues: true, namespace: "outrigger", secret: NAME });
  return `# What the shipped controllers declare. Made by \`node scripts/generate-chart-grants.ts\`.\n${values}`;
}

if (import.meta.main) await writeFile(GRANTS_FILE, await chartGrants());
