// One placement's life in the dashboard. Each test goes on from where the one before left it.
import { afterAll, beforeAll, expect, test } from "vitest";
import { startFleet } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { button, launchChromium, lookAt, openPage, region, signIn, textOf } from "./chromium.ts";

const PLACEMENT = "#page=placements&placement=web";
let fleet;
let browser;
let migrations = 0;

beforeAll(async () => {
  fleet = await startFleet({
    worker: "scripts/demo/fleet-worker.ts",
    settings: { banner: { enabled: false } },
    workloads: {
      canPull: (image) => image !== "web:broken",
      exitCode: ({ metadata }) => (metadata.name.startsWith("migrate") ? migrations : undefined),
    },
    clusters: { canary: { labels: { env: "prod", ring: "canary" } }, main: { labels: { env: "prod" } } },
  });
  await admin("POST", "/v1/clusters", { id: "unborn" });
  browser = await launchChromium();
  await apply("web:1", "first");
  await fleet.reaches("web", "approval");
  await admin("POST", "/v1/placements/web/approve", {});
  await fleet.reaches("web", "complete");
});
afterAll(async () => {
  await browser?.close();
  await fleet?.stop();
});

const admin = (...call) => fleet.worker.admin(...call);
const open = (hash, options?) => openPage(browser, fleet.worker, { hash, ...options });
const dialog = (page) => page.getByRole("dialog");
async function confirm(page, verb, reason = "") {
  await page.getByLabel("Reason").fill(reason);
  await dialog(page).getByRole("button", { name: verb, exact: true }).click();
}

function apply(image, note, rollout = {}) {
  const pod = (more) => ({
    metadata: { labels: { app: "web" } },
    spec: { containers: [{ name: "web", image }], ...more },
  });
  const hook = { "helm.sh/hook": "pre-upgrade" };
  const objects = [
    { apiVersion: "v1", kind: "Secret", metadata: { name: "web" }, stringData: { password: `hunter2-${image}` } },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "web" }, data: { note } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "web" },
      spec: { selector: { matchLabels: { app: "web" } }, template: pod() },
    },
    {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: "migrate", annotations: hook },
      spec: {
        backoffLimit: 0,
        template: { spec: { restartPolicy: "Never", containers: [{ name: "sql", image: "sql" }] } },
      },
    },
  ];
  const waves = [
    { name: "canary", matchLabels: { ring: "canary" } },
    { name: "rest", approval: true },
  ];
  const spec = {
    clusters: { matchLabels: { env: "prod" } },
    namespace: "default",
    rollout: { waves, ...rollout },
    objects,
  };
  const document = { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name: "web" }, spec };
  return admin("PUT", `/v1/placements/web?${new URLSearchParams({ note })}`, document);
}

test("a halt shows on Fleet, which leads to the object at fault, and the undo says who goes back", async () => {
  await apply("web:broken", "try the new image", { deadline: "8s" });
  await fleet.reaches("web", "halted");
  const page = await open("#only=troubled");
  await textOf(region(page, "Rollouts that need attention")).toMatch(/web.*halted.*canary: failed/s);
  await textOf(region(page, "Clusters")).toMatch(/canary.*web: failed.*unborn.*never connected/s);
  await textOf(page.locator(".tiles")).toMatch(/2 \/ 3\s+1 not connected\s+Need attention\s+1/);
  await lookAt(page, "fleet-halted");

  await page.getByRole("link", { name: "web: failed" }).click();
  await textOf(region(page, "Objects in canary")).toMatch(
    /succeeded Job default\/migrate \(pre-upgrade hook\).*not ready Deployment.*web:broken.*healthy Secret.*healthy ConfigMap/s,
  );
  await textOf(region(page, "Changes")).toMatch(/by admin.*try the new image.*"web:1" → "web:broken"/s);
  expect(await region(page, "Clusters").innerText()).toContain("it waits while the rollout is halted");
  expect(await page.content()).not.toContain("hunter2");
  await lookAt(page, "placement-halted");

  await page.getByRole("link", { name: "This placement's runs there" }).click();
  await textOf(page.locator("main")).toMatch(/Placement web in this cluster: failed.*Deployment/s);
  await page.getByRole("link", { name: "Placement web" }).click();
  await button(page, "Undo web").click();
  await textOf(dialog(page)).toMatch(
    /puts canary back on revision 1, at once. Revision 1 stays on main.*"web:broken" → "web:1"/s,
  );
  await lookAt(page, "undo-at-once");
  await confirm(page, "Undo");
  await eventually(() => fleet.placement("web")).toMatchObject({ revision: 1, phase: "complete", healthy: 2 });
});

test("a failed hook is named, with the objects that wait for it, and Retry runs it again", async () => {
  migrations = 1;
  await apply("web:2", "second");
  await fleet.reaches("web", "halted");
  const page = await open(`${PLACEMENT}&cluster=canary`, { colorScheme: "dark" });
  await textOf(region(page, "Objects in canary")).toMatch(
    /failed Job default\/migrate.*not applied yet Secret.*not applied yet ConfigMap.*not applied yet Deployment/s,
  );
  await lookAt(page, "placement-hook-dark");
  migrations = 0;
  await button(page, "Retry web").click();
  await textOf(dialog(page)).toContain("a new try, with a new deadline, in canary.");
  await confirm(page, "Retry");
  await textOf(region(page, "Objects in canary")).toMatch(/succeeded Job.*healthy Deployment/s);
  await fleet.reaches("web", "approval");
});

test("a pause says who and why, an approval shows what goes where, and the audit record names both", async () => {
  const page = await open(PLACEMENT, { colorScheme: "dark" });
  await button(page, "Pause web").click();
  await textOf(dialog(page)).toContain("Revision 3 is held back from main.");
  await confirm(page, "Pause", "the sale is on");
  await textOf(page.locator(".banner").first()).toMatch(/Paused by admin at .*: the sale is on/);
  await page.getByRole("link", { name: "Fleet" }).click();
  await textOf(region(page, "Pauses")).toMatch(/the rollout of web.*the sale is on.*admin.*when resumed/s);
  await page.getByRole("link", { name: "the rollout of web" }).click();
  await button(page, "Resume web").click();
  await textOf(dialog(page)).toContain("Revision 3 goes to main (wave rest, after an approval).");
  await confirm(page, "Resume");

  await admin("POST", "/v1/clusters/main/pause", { controller: "Placement", reason: "moving racks" });
  await button(page, "Approve web").click();
  await textOf(dialog(page)).toMatch(/goes to main \(wave rest\).*by admin.*second.*"web:1" → "web:2"/s);
  await lookAt(page, "approve-dark");
  await confirm(page, "Approve");
  await textOf(region(page, "Clusters")).toContain("it is paused in this cluster by admin: moving racks");
  await admin("POST", "/v1/clusters/main/resume", { controller: "Placement" });
  await fleet.reaches("web", "complete");
  await textOf(region(page, "Clusters")).not.toContain("paused");
  await page.getByRole("link", { name: "Audit" }).click();
  await textOf(region(page, "Audit record")).toMatch(/web, revision 3, wave rest.*web, revision 3\s+the sale is on/s);
});

test("the undo of a complete rollout says that it goes in waves, and a soak ends at a local time", async () => {
  await apply("web:2", "second", { soak: "1h" });
  const page = await open(PLACEMENT, { timezoneId: "Asia/Tokyo" });
  await button(page, "Undo web").click();
  await textOf(dialog(page)).toContain(
    "Revision 1 is copied as revision 4. Revision 4 goes to canary (wave canary), then to main (wave rest, after an approval).",
  );
  await confirm(page, "Undo");
  const { soakEndsAt } = await fleet.reaches("web", "soaking");
  const inTokyo = new Date(soakEndsAt).toLocaleString("sv", { timeZone: "Asia/Tokyo" });
  await textOf(page.locator(".banner").first()).toContain(`until ${inTokyo}.`);
});

test("a token that is limited to a cluster can list placements, and a reader sees objects but no button", async () => {
  const { token } = await admin("POST", "/v1/tokens", { name: "team", actions: ["read"], ids: ["main"] });
  await textOf(region(await open("#page=placements", { token }), "Placements")).toContain("There are none");
  const refused = await fetch(`${fleet.worker.url}/v1/placements/web/clusters/main`, {
    headers: { authorization: `Bearer ${token}` },
  });
  expect(refused.status).toBe(403);

  const reader = await admin("POST", "/v1/tokens", { name: "reader", actions: ["read"] });
  const page = await open(`${PLACEMENT}&cluster=main`, { token: reader.token });
  await textOf(region(page, "Objects in main")).toMatch(/Revision 3.*healthy Deployment/s);
  expect(await page.getByRole("button", { name: /web$/ }).count()).toBe(0);
});

test("a deselected cluster is trouble, its removal lists what goes, and a deleted placement has no buttons", async () => {
  await admin("PATCH", "/v1/clusters/main", { labels: { env: "retired" } });
  const page = await open("");
  await region(page, "Controllers").getByRole("link", { name: "Placement" }).click();
  await textOf(region(page, "Objects")).toContain("Placement in canary");
  await page.goBack();
  await page.getByRole("link", { name: "web: deselected" }).click();
  await button(page, "Remove objects from main").click();
  await textOf(dialog(page)).toMatch(/web is removed from main.*deleted Secret.*deleted Deployment default\/web/s);
  await lookAt(page, "removal");
  await confirm(page, "Remove objects");
  await button(page, "main").waitFor({ state: "detached" });

  await admin("DELETE", "/v1/placements/web");
  await textOf(page.locator("main")).toContain("there is no placement named web");
  expect(await page.locator("main button").count()).toBe(0);
});

test("a relay that is behind is trouble, and its cluster's page says what to do", async () => {
  const page = await open("", { token: "" });
  await page.route(/\/v1\/(summary|clusters\/main\/status)/, async (route) => {
    const json = await (await route.fetch()).json();
    (json.clusters?.find(({ id }) => id === "main") ?? json).behind = { relay: "0.0.9", worker: "0.1.0", works: true };
    await route.fulfill({ json });
  });
  await signIn(page, fleet.worker.adminToken);
  await page.getByLabel("Show", { exact: true }).selectOption("Troubled only");
  await page.getByRole("link", { name: "relay is behind" }).click();
  await textOf(page.locator("main")).toContain("Its relay is at 0.0.9, and the Worker at 0.1.0.");
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
