import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

export function launchChromium() {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((directory) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(directory, name)));
  const executablePath = process.env.OUTRIGGER_CHROMIUM ?? candidates.find((path) => existsSync(path));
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
