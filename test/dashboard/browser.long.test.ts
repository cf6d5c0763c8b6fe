import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Environment, startEnvironment } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { withDeclaredPermissions } from "../support/scenarios.ts";
import { bundleWithWrangler, button, launchChromium, lookAt, openPage, region, signIn, textOf } from "./chromium.ts";
import { Probe, Site } from "./kinds.ts";

const HOSTILE = `<img src=x onerror="document.title='taken'"></td><script>document.title='taken'</script>${"w".repeat(300)}`;
const LONG_NAME = `${"long".repeat(15)}.${"name".repeat(15)}`;
const PLACES = {
  fleet: ["#", "Clusters"],
  cluster: ["#cluster=test", "Problems"],
  objects: ["#page=objects", "Objects"],
  key: [`#cluster=test&controller=site&namespace=default&name=${LONG_NAME}`, "Timeline"],
};
let env: Environment;
let browser: Browser;
let directory: string;

const putSite = (name, spec) =>
  env.apply({ apiVersion: Site.apiVersion, kind: "Site", metadata: { name }, spec: { text: "hello", ...spec } });
const deleteSite = (name) => env.client.delete(Site, { namespace: "default", name }).then(() => env.settle());

beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "outrigger-"));
  env = await startEnvironment({
    worker: await bundleWithWrangler("test/dashboard/operator.ts", directory),
    crds: [Site, Probe],
    labels: { env: "staging" },
    vars: { OUTRIGGER_READ_TOKEN: "reader" },
    controlPlane: { controllerManager: false },
    beforeRelay: withDeclaredPermissions,
  });
  const role = JSON.parse(await env.kubectl("get", "clusterrole", "relay", "-o=json"));
  const rules = role.rules.map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== "delete") }));
  await env.kubectl("patch", "clusterrole", "relay", "--type=merge", "-p", JSON.stringify({ rules }));
  await env.worker.admin("POST", "/v1/clusters", { id: "unborn" });
  await putSite("fine");
  await putSite(LONG_NAME, { error: HOSTILE });
  await env.settle();
  browser = await launchChromium();
});

afterAll(async () => {
  await browser?.close();
  await env?.stop();
  await rm(directory, { recursive: true, force: true });
});

const open = (options?) => openPage(browser, env.worker, options);

/** For what only a later refresh shows. It moves on the clock of a page that was opened with one. */
const laterTextOf = (locator) =>
  eventually(() =>
    locator
      .page()
      .clock.runFor(1000)
      .then(() => locator.innerText()),
  );

async function visit(page, [hash, section]) {
  await page.goto(`${env.worker.url}/${hash}`);
  await region(page, section).waitFor();
}

test("signing in needs a token, outlasts a reload, and leaves nothing for scripts to find", async () => {
  const page = await open({ token: "" });
  await page.getByLabel("Token").fill("wrong");
  await button(page, "Sign in").click();
  await textOf(page.getByRole("alert")).toContain("neither the admin token nor");
  await signIn(page, env.worker.adminToken);
  await page.reload();
  await region(page, "Clusters").waitFor();
  expect(await page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]")).toEqual(["", 0, 0]);
  await button(page, "Sign out").click();
  await button(page, "Sign in").waitFor();
  expect(await page.context().cookies()).toEqual([]);
});

test("failing keys come first, then each cluster's state and what it lacks", async () => {
  const page = await open();
  await textOf(region(page, "Clusters")).toMatch(
    /test.*1 failing.*1 missing CRD.*\d+\.\d+\.\d+.*unborn.*never connected/s,
  );
  expect(await page.locator("h2").allInnerTexts()).toEqual(["Failing keys", "Clusters", "Controllers"]);
  await page.getByRole("link", { name: "test", exact: true }).click();
  await textOf(region(page, "Problems")).toMatch(/backups\.example\.com.*may not delete configmaps/s);
  const site = region(page, "Controllers").getByRole("row", { name: /^site/ });
  expect(await site.getByRole("img").first().getAttribute("aria-label")).toMatch(
    /^[1-9]\d* runs in ten minutes, [1-9]/,
  );
  await page.goto(`${env.worker.url}/#cluster=nobody`);
  await textOf(page.getByRole("alert")).toContain("cluster nobody is not enrolled");
});

test.each(["light", "dark"])(
  "in %s, at every width, a cluster's text stays text and in its place",
  async (colorScheme) => {
    const page = await open({ colorScheme });
    for (const [name, place] of Object.entries(PLACES)) {
      await visit(page, place);
      await textOf(page.locator("main")).toContain(HOSTILE);
      expect(await page.locator("main img, main script").count()).toBe(0);
      await lookAt(page, `${name}-${colorScheme}`);
    }
    const red = Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
    expect(red > 128).toBe(colorScheme === "light");
  },
);

test("a key is found, reconciled, paused and resumed from the keyboard, which keeps its focus", async () => {
  const page = await open({ hash: "#cluster=test" });
  await page.getByLabel("Find an object").fill("fin");
  await page.keyboard.press("Enter");
  await textOf(region(page, "Objects")).toMatch(/1 object,.*default\/fine/s);
  await page.getByRole("link", { name: "default/fine" }).press("Enter");
  await textOf(region(page, "Timeline")).toContain("apply configmaps default/fine");
  await button(page, "Reconcile default/fine").press("Enter");
  await textOf(region(page, "Timeline")).toContain("manual");

  const paused = async () => (await env.worker.admin("GET", "/v1/clusters/test")).paused;
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("looking");
  await page.keyboard.press("Enter");
  await region(page, "Pauses").waitFor();
  expect(await paused()).toMatchObject([{ controller: "site", namespace: "default", name: "fine", reason: "looking" }]);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Enter");
  await button(page, "Pause default/fine").waitFor();
  expect(await paused()).toEqual([]);
});

test("a pause is confirmed first, and a resume says what still holds the object", async () => {
  const page = await open({ hash: "#cluster=test" });
  const pauses = async () => (await env.worker.admin("GET", "/v1/clusters/test")).paused;
  await button(page, "Pause cluster test").click();
  await button(page, "Cancel").click();
  await button(page, "Pause site").click();
  await page.getByLabel("For", { exact: true }).selectOption("1 hour");
  await button(page, "Pause").click();
  await textOf(region(page, "Controllers").getByRole("row", { name: /^site/ })).toContain("paused");
  expect(await pauses()).toMatchObject([{ controller: "site", until: expect.any(Number) }]);

  await env.worker.admin("POST", "/v1/clusters/test/pause", {
    controller: "site",
    namespace: "default",
    name: LONG_NAME,
  });
  await visit(page, PLACES.key);
  await button(page, `Resume default/${LONG_NAME}`).first().click();
  await button(page, "Resume").click();
  await textOf(page.getByRole("status")).toContain("nothing runs yet: site is paused too");
  await button(page, "Resume site").click();
  await button(page, "Resume").click();
  await eventually(pauses).toEqual([]);
});

test("a pause is seen and ended in a cluster that is away, from a tab whose session another has replaced", async () => {
  await env.worker.admin("POST", "/v1/clusters/unborn/pause", { controller: "site" });
  const page = await open({ hash: "#cluster=unborn" });
  await region(page, "Pauses").waitFor();
  const headers = { authorization: `Bearer ${env.worker.adminToken}` };
  await page.context().request.post(`${env.worker.url}/dashboard/session`, { headers });
  await button(page, "Resume site").click();
  await button(page, "Resume").click();
  await textOf(page.getByRole("status")).toBe("Resumed site");
});

test("pauses that end at different times have a row each, and Back closes a dialog", async () => {
  const durations = { test: "1h", unborn: "4h" };
  for (const [id, lasting] of Object.entries(durations)) {
    await env.worker.admin("POST", `/v1/clusters/${id}/pause`, { controller: "probe", reason: "audit", for: lasting });
    onTestFinished(() => env.worker.admin("POST", `/v1/clusters/${id}/resume`, { controller: "probe" }));
  }
  const page = await open();
  await textOf(region(page, "Pauses")).toMatch(/probe\s+in test.*probe\s+in unborn/s);
  await page.getByRole("link", { name: "test", exact: true }).click();
  await button(page, "Pause cluster test").click();
  await page.getByRole("dialog").waitFor();
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });
});

test("a search keeps the fleet's filter, and goes by text that was typed without Enter", async () => {
  const page = await open({ hash: "#filter=env%3Dstaging" });
  await page.getByRole("link", { name: /^See all/ }).click();
  await button(page, "Search beyond filter env=staging").waitFor();
  await textOf(region(page, "Objects")).toContain(LONG_NAME);
  expect(await page.locator("main").innerText()).not.toContain("unborn");
  await page.getByLabel("Find an object").fill("fine");
  await page.getByLabel("Show", { exact: true }).selectOption("All objects");
  await textOf(region(page, "Objects")).toMatch(/1 object,.*default\/fine/s);
});

test("a failing object is called so, and a mistyped one has no page to pause it from", async () => {
  const page = await open();
  await visit(page, PLACES.key);
  await textOf(page.locator(".title")).toMatch(/failing/);
  await visit(page, ["#cluster=test&controller=site&namespace=default&name=fime", "No such object"]);
  expect(await page.getByRole("button", { name: /^Pause/ }).count()).toBe(0);
});

test("among 1,000 clusters the troubled ones come first, they can be filtered, and Back keeps the place", async () => {
  const real = await env.worker.admin("GET", "/v1/summary");
  const [model] = real.clusters;
  const clusters = Array.from({ length: 1000 }, (_, i) => ({
    ...model,
    id: `c-${String(i).padStart(3, "0")}`,
    labels: { ring: `r${i % 100}` },
    troubles: [],
    troubled: [],
    controllers: model.controllers.map((one) => ({ ...one, failing: i === 999 ? 10 : 0 })),
  }));
  const page = await open({ token: "" });
  await page.route("**/v1/summary*", (route) => {
    const from = Number(new URL(route.request().url()).searchParams.get("after"));
    return route.fulfill({
      json: { ...real, clusters: clusters.slice(from, from + 500), starts: from ? undefined : ["500"] },
    });
  });
  await signIn(page, env.worker.adminToken);
  const names = () => eventually(() => region(page, "Clusters").locator(".lead a").allInnerTexts());
  await names().toEqual(["c-999", ...clusters.slice(0, 49).map(({ id }) => id)]);
  expect(await region(page, "Clusters").locator("tbody tr").first().locator(".pill").allInnerTexts()).toEqual([
    "30 failing",
  ]);

  const link = page.getByRole("link", { name: "c-040" });
  await link.scrollIntoViewIfNeeded();
  await page.evaluate("new Promise(requestAnimationFrame)");
  const top = await page.evaluate("scrollY");
  expect(top).toBeGreaterThan(1000);
  await link.press("Enter");
  await textOf(page.getByRole("alert")).toContain("c-040 is not enrolled");
  await page.goBack();
  await eventually(() => page.evaluate("scrollY")).toBe(top);

  await page.getByLabel("Filter clusters").pressSequentially("ring=r99");
  await names().toHaveLength(10);
  await page.getByLabel("Sort").selectOption("By name");
  await names().toEqual(clusters.filter((_, i) => i % 100 === 99).map(({ id }) => id));
  await page.getByLabel("Show", { exact: true }).selectOption("Troubled only");
  await names().toEqual(["c-999"]);
});

test("the warning about old data comes soon when the Worker hangs, stays in view, and shows with Live off", async () => {
  const page = await open({ hash: "#cluster=test", clock: true, viewport: { width: 1280, height: 400 } });
  await region(page, "Controllers").waitFor();
  await button(page, "Live").click();
  await textOf(page.getByRole("alert")).toMatch(/Not updated since .*Live is off/);
  await page.route("**/status*", () => {});
  const hung = page.waitForRequest("**/status*");
  await button(page, "Live").click();
  // The load begins at the next frame, and `hung` may be the request that switching Live off made.
  await page.clock.runFor(16);
  await hung;
  await page.clock.runFor(5000);
  expect(await page.getByRole("alert").innerText()).toContain("slow to answer");
  await page.evaluate("scrollTo(0, 600)");
  expect((await page.getByRole("alert").boundingBox()).y).toBeGreaterThanOrEqual(0);
});

test("a dry run shows what it would have changed", async () => {
  async function dryRun(on) {
    const { revision } = await env.worker.admin("PATCH", "/v1/clusters/test", { settings: { site: { dryRun: on } } });
    await eventually(() => env.relay.manifest.revision).toBe(revision);
    await env.settle();
  }
  await dryRun(true);
  onTestFinished(() => dryRun(false));
  const page = await open({ hash: "#cluster=test" });
  await textOf(region(page, "Controllers")).toContain("dry run");
  onTestFinished(() => deleteSite("draft"));
  await putSite("draft", { text: "rehearsed" });
  await textOf(region(page, "Recent runs")).toMatch(/dry run.*would make \d writes?/s);
  await visit(page, ["#cluster=test&controller=site&namespace=default&name=draft", "Timeline"]);
  await textOf(region(page, "Timeline")).toMatch(/dry run.*would apply.*rehearsed/s);
});

test("a refused create of an object whose name was to be generated says so in place of a name", async () => {
  onTestFinished(() => deleteSite("misnamed"));
  await putSite("misnamed", { page: "not a valid key" });
  const page = await open({ hash: "#cluster=test&controller=site&namespace=default&name=misnamed" });
  await textOf(region(page, "Timeline")).toMatch(/422\s+create configmaps default\/\(generated name\)/);
});

test("a read-only session has nothing to steer with", async () => {
  const page = await open({ token: "reader" });
  for (const place of Object.values(PLACES)) {
    await visit(page, place);
    expect(await page.getByRole("button", { name: /^(Pause|Resume|Reconcile)/ }).count()).toBe(0);
  }
});

test("it follows the cluster without disturbing what is being typed", async () => {
  const page = await open({ hash: "#cluster=test", clock: true });
  await page.getByLabel("Find an object").fill("half-");
  onTestFinished(() => deleteSite("broken"));
  await putSite("broken", { theme: "absent" });
  await laterTextOf(region(page, "Failing keys")).toContain('"absent" does not exist');
  await putSite("broken");
  await laterTextOf(region(page, "Failing keys")).not.toContain("absent");
  await page.keyboard.type("typed");
  expect(await page.getByLabel("Find an object").inputValue()).toBe("half-typed");
});

test("it makes no request while hidden or switched off", async () => {
  const page = await open({ clock: true });
  await region(page, "Clusters").waitFor();
  await page.evaluate(`{
    const real = fetch;
    window.calls = 0;
    window.fetch = (...args) => (calls++, real(...args));
  }`);
  // A headless page is never really hidden.
  const hide = (hidden) =>
    page.evaluate(`
      Object.defineProperty(document, "hidden", { value: ${hidden}, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));`);
  const callsIn = async (ms) => {
    await page.evaluate("calls = 0");
    await page.clock.runFor(ms);
    return page.evaluate("calls");
  };
  await hide(true);
  expect(await callsIn(600_000)).toBe(0);
  await hide(false);
  await eventually(() => callsIn(5000)).toBeGreaterThan(0);
  await button(page, "Live").click();
  await textOf(page.getByRole("alert")).toContain("Live is off");
  await callsIn(1000);
  expect(await callsIn(600_000)).toBe(0);
});

test("it says when it is out of date, recovers, and asks for the token when the session ends", async () => {
  const page = await open({ clock: true });
  await region(page, "Clusters").waitFor();
  await page.context().setOffline(true);
  await laterTextOf(page.getByRole("alert")).toMatch(/Not updated since .*cannot be reached/);
  expect(await region(page, "Clusters").isVisible()).toBe(true);
  await page.context().setOffline(false);
  await laterTextOf(page.getByRole("alert")).toBe("");
  await env.relay.stop();
  onTestFinished(() => env.restartRelay().then(env.settle));
  await laterTextOf(region(page, "Clusters")).toContain("away");
  await page.context().clearCookies();
  await laterTextOf(page.getByRole("alert")).toContain("Your session has ended");
  expect(await page.locator("body").innerText()).not.toContain("unborn");
});

test("a placement's page shows who applied each revision and what that changed, without a Secret's values", async () => {
  onTestFinished(() => env.worker.admin("DELETE", "/v1/placements/shown"));
  for (const colour of ["blue", "red"]) {
    const metadata = { namespace: "default", name: "shown" };
    const objects = [
      { apiVersion: "v1", kind: "ConfigMap", metadata, data: { colour } },
      { apiVersion: "v1", kind: "Secret", metadata, stringData: { password: `hunter2-${colour}` } },
    ];
    const spec = { clusters: { matchLabels: { env: "none" } }, objects };
    const document = { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name: "shown" }, spec };
    await env.worker.admin("PUT", `/v1/placements/shown?${new URLSearchParams({ note: HOSTILE })}`, document);
  }
  const hash = "#page=placements&placement=shown";
  const page = await open({ hash });
  await textOf(region(page, "History")).toMatch(/admin.*<img src=x/s);
  await button(page, "Revision 2").click();
  await textOf(region(page, "From revision 1 to revision 2")).toMatch(
    /colour: "blue" → "red".*password: \(withheld\)/s,
  );
  expect(await page.content()).not.toContain("hunter2");

  const reader = await open({ hash, token: "reader" });
  await textOf(region(reader, "History")).toContain("admin");
  await button(reader, "Revision 2").click();
  await textOf(region(reader, "History")).toContain("takes a token that may place");
});

test("an ownerless placement says so, in the list and on its page", async () => {
  const placements = await env.worker.miniflare.getDurableObjectNamespace("PLACEMENT");
  const stub = placements.get(placements.idFromName("stranded"));
  const claim = { owner: { by: "controller", cluster: "test", key: { controller: "site", name: "gone" } } };
  const settings = { clusters: { labels: [], ids: [] }, removal: "confirm" };
  const content = JSON.stringify({ objects: [], patches: [] });
  await stub.submit(claim, {
    digest: "empty",
    size: 0,
    objects: 0,
    settings,
    content,
    survey: { version: 0, clusters: [] },
  });
  await stub.disown(claim);
  const fleets = await env.worker.miniflare.getDurableObjectNamespace("FLEET");
  await fleets.get(fleets.idFromName("fleet")).registerPlacement("stranded", "test");
  onTestFinished(() => env.worker.admin("DELETE", "/v1/placements/stranded"));

  const page = await open({ hash: "#page=placements" });
  await textOf(region(page, "Placements")).toMatch(/stranded.*ownerless/s);
  await page.getByRole("link", { name: "stranded", exact: true }).click();
  await textOf(page.getByText(/^It is ownerless/)).toContain("site gone in test is gone");
});
