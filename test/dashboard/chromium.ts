import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { findChromium } from "../../scripts/test-full/tools.ts";
import { eventually } from "../support/eventually.ts";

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

/** A page whose test fails if it throws, breaks its policy or asks for anything from elsewhere. */
export async function openPage(
  browser,
  worker,
  { token = worker.adminToken, hash = "", clock = false, ...options } = {},
) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(worker.url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  if (clock) await page.clock.install();
  await page.goto(`${worker.url}/${hash}`);
  if (token) await signIn(page, token);
  return page;
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const textOf = (locator) => eventually(() => locator.innerText());

/** Checks that the page fits a phone, a tablet and a desk. OUTRIGGER_SCREENSHOTS names a folder for a picture of each. */
export async function lookAt(page, name) {
  for (const width of [360, 1010, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    const overflowing = `[...document.querySelectorAll("html, .card")].filter((e) => e.scrollWidth > e.clientWidth)`;
    expect(await page.evaluate(`${overflowing}.map((e) => e.ariaLabel ?? "page")`), `${name} ${width}`).toEqual([]);
    const folder = process.env.OUTRIGGER_SCREENSHOTS;
    const fullPage = (await page.getByRole("dialog").count()) === 0;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage });
  }
}

/** Builds a Worker as a user's `wrangler deploy --minify` would, and gives the bundle's path. */
export async function bundleWithWrangler(entry, directory) {
  const args = ["deploy", entry, "--dry-run", "--minify", "--outdir", directory];
  const quiet = { WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true" };
  await promisify(execFile)("node_modules/.bin/wrangler", args, { env: { ...process.env, ...quiet } });
  return join(directory, "operator.js");
}
