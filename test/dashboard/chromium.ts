import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { findChromium } from "../../scripts/test-full/tools.ts";

export function launchChromium() {
  const executablePath = findChromium();
  if (!executablePath) throw new Error("no Chromium on PATH: install it, or set OUTRIGGER_CHROMIUM to its file");
  return chromium.launch({ executablePath });
}

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** Builds a Worker as a user's `wrangler deploy --minify` would, and gives the bundle's path. */
export async function bundleWithWrangler(entry, directory) {
  const args = ["deploy", entry, "--dry-run", "--minify", "--outdir", directory];
  const quiet = { WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true" };
  await promisify(execFile)("node_modules/.bin/wrangler", args, { env: { ...process.env, ...quiet } });
  return join(directory, "operator.js");
}
