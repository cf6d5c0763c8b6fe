// `npm start -- --fleet`, and then its rollout in the dashboard.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { reservePort } from "../../src/testing/ports.ts";
import { launchChromium, openPage, region, textOf } from "../dashboard/chromium.ts";
import { eventually } from "../support/eventually.ts";

test("the fleet demo halts a bad revision in the canary, and has a controller to look at", {
  timeout: 400_000,
}, async () => {
  const { port, release } = await reservePort();
  onTestFinished(release);
  const demo = spawn(process.execPath, ["scripts/start.ts", "--fleet", `--port=${port}`], {
    env: { ...process.env, OUTRIGGER_ADMIN_TOKEN: "demo" },
  });
  const exited = once(demo, "close");
  onTestFinished(async () => {
    demo.kill("SIGINT");
    await exited;
  });
  let output = "";
  for (const stream of [demo.stdout, demo.stderr]) stream.on("data", (chunk) => (output += chunk));
  await Promise.race([exited, eventually(() => output, { timeout: 300_000 }).toMatch(/^ready/m)]);
  expect(output).toMatch(/revision 1, complete, 3 of 3 healthy.*revision 2, halted/s);
  expect(output).toMatch(
    /^canary +canary +2 +failed .*65535.*\nprod-eu +rest +1 +pending\nprod-us +rest +1 +pending$/m,
  );

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await openPage(browser, { url: `http://127.0.0.1:${port}`, adminToken: "demo" });
  await textOf(region(page, "Controllers")).toMatch(/banner.*running in 3/s);
  await page.getByRole("link", { name: "canary: failed" }).click();
  await textOf(region(page, "Objects in canary")).toMatch(/failed Service.*between 1 and 65535.*healthy Banner/s);
});
