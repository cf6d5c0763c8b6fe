// `npm start -- --fleet`, and then its rollout in the dashboard.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { launchChromium, signIn } from "../dashboard/chromium.ts";
import { eventually } from "../support/eventually.ts";

test("the fleet demo halts a bad revision in the canary, and the dashboard undoes it and confirms a removal", {
  timeout: 400_000,
}, async () => {
  const demo = spawn(process.execPath, ["scripts/start.ts", "--fleet"], {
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
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  const shoot = (name) =>
    process.env.OUTRIGGER_SCREENSHOTS &&
    page.screenshot({ path: `${process.env.OUTRIGGER_SCREENSHOTS}/${name}.png`, fullPage: true });
  const region = (name) => page.getByRole("region", { name, exact: true });
  async function press(verb) {
    await page.getByRole("button", { name: `${verb} web`, exact: true }).click();
    await page.getByRole("dialog").getByRole("button", { name: verb, exact: true }).click();
  }

  const url = /OUTRIGGER_URL=(.*)/.exec(output)[1];
  await page.goto(`${url}/#page=placements`);
  await signIn(page, "demo");
  await eventually(() => region("Placements").innerText()).toMatch(/web.*halted.*0 of 3/s);
  await shoot("placements");
  await page.getByRole("link", { name: "web", exact: true }).click();
  await region("Waves").getByRole("link", { name: "canary: failed" }).waitFor();
  await region("Waves").getByRole("link", { name: "prod-eu: pending" }).waitFor();
  expect(await region("Clusters").innerText()).toContain("must be between 1 and 65535");
  await shoot("placement");
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
  await shoot("placement-phone");

  await press("Pause");
  await page.getByRole("button", { name: "Resume web" }).waitFor();
  await press("Undo");
  await region("Waves").getByRole("link", { name: "canary: healthy" }).click();
  await eventually(() => region("Timeline").innerText()).toMatch(/services/);

  const body = JSON.stringify({ labels: { env: "retired" } });
  await fetch(`${url}/v1/clusters/prod-us`, { method: "PATCH", headers: { authorization: "Bearer demo" }, body });
  await page.goBack();
  await region("Waves").getByRole("link", { name: "prod-us: deselected" }).waitFor();
  expect(await region("Clusters").innerText()).toContain("keeps its objects until their removal is confirmed");
  await page.setViewportSize({ width: 1280, height: 800 });
  await shoot("placement-deselected");
  await press("Remove objects");
  await region("Clusters").getByRole("link", { name: "prod-us" }).waitFor({ state: "detached" });
  expect(faults).toEqual([]);
});
