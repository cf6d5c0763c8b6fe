import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { readFleet } from "../../src/cli/cluster/fleet-file.ts";
import { unstarted } from "../../src/cli/join/controllers.ts";
import { mistakenIdentities } from "../../src/cli/join/fleet/identity.ts";
import { membersOf, selectMembers } from "../../src/cli/join/fleet/members.ts";
import { createProgress } from "../../src/cli/join/fleet/progress.ts";
import { summaryLines } from "../../src/cli/join/fleet/report.ts";
import { flagChanges, replacedSettings } from "../../src/cli/join/settings.ts";
import { behindOf } from "../../src/protocol/admin/behind.ts";

const directory = await mkdtemp(join(tmpdir(), "outrigger-fleet-"));
afterAll(() => rm(directory, { recursive: true }));
const kubeconfig = (...names) =>
  JSON.stringify({ "current-context": names[0], contexts: names.map((name) => ({ name })) });
await writeFile(join(directory, "one"), kubeconfig("only"));
await writeFile(join(directory, "many"), kubeconfig("a", "b", "c"));

async function members(text, fallback) {
  await writeFile(join(directory, "fleet.yaml"), text);
  return membersOf(await readFleet([join(directory, "fleet.yaml")]), fallback);
}

test("a cluster's flags go over the defaults, in the spellings of the command line or of YAML", async () => {
  const [a, b, ...others] = await members(`
defaults:
  kubeconfig: many
  relay: { read-only: true, watch-namespace: [shop, billing], requests: { cpu: 1 } }
clusters:
  - { id: a, context: a }
  - id: b
    context: b
    relay: { read-only: false, watch-namespace: [], no-crds: true, namespace: edge, controller: "x,y" }
  - { id: helm, relay: false }`);
  expect(others).toEqual([]);
  expect(a).toMatchObject({ kubeconfig: join(directory, "many"), context: "a", namespace: "outrigger" });
  expect(a.given).toEqual({ readOnly: true, watchNamespace: ["shop", "billing"], requests: ["cpu=1"] });
  expect(b.given).toEqual({ requests: ["cpu=1"], noCrds: true, namespace: "edge", controller: ["x", "y"] });
  expect(b.file.off).toEqual(["read-only"]);
});

test("a kubeconfig may lie in the home folder or come from the command line, and needs no context if it has one", async () => {
  vi.stubEnv("HOME", directory);
  onTestFinished(() => vi.unstubAllEnvs());
  const found = { kubeconfig: join(directory, "one"), context: "only" };
  expect(await members("clusters: [{ id: a, kubeconfig: ~/one }]")).toMatchObject([found]);
  expect(await members("clusters: [{ id: a }]", found.kubeconfig)).toMatchObject([found]);
});

test.for([
  ["relay: { readOnly: true }", 'relay has no flag "readOnly"; write read-only'],
  ["relay: { watch-namespaces: [a] }", "write watch-namespace"],
  ["relay: { url: x }", /no flag "url"; there are: .*toleration/],
  ["relay: { read-only: 'false' }", "relay.read-only: write true or false"],
  ["relay: { read-only: }", "relay.read-only: write true or false"],
  ["relay: { watch-namespace: }", "give it a value"],
  ["relay: { watch-namespace: [] }", "relay.watch-namespace is empty"],
  ["relay: { watch-namespace: no }", "in quotes"],
  ["relay: { watch-namespace: 010 }", "would be read as the number"],
  ["relay: { watch-namespace: Shop }", "cannot be the name of a namespace"],
  ["relay: { image: [a, b] }", "relay.image takes one value"],
  ["relay: { image: a, node-image: b }", "cannot be used with"],
  ["relay: { accept-placements-from: Admin }", '"Admin" is not'],
  ["relay: { webhook-ca-file: one }", `${join(directory, "one")} holds no PEM certificate`],
  ["relay: --read-only", "expected a map of the relay's flags"],
  ["labels: { 'a b': c }", "a b=c is not a valid label"],
  ["kubeconfig: absent", "cannot use the kubeconfig"],
  ["kubeconfig: many", /name a `context` of .*many; it has a, b, c/],
  ["context: other", 'has no context "other"'],
  ["context: ", "context: expected text"],
])("%s is refused", async ([fields, message]) => {
  await expect(members(`defaults: { kubeconfig: one }\nclusters:\n  - id: a\n    ${fields}\n`)).rejects.toThrow(
    message,
  );
});

test("all the slips are named at once", async () => {
  const text = "clusters: [{ id: a, kubeconfig: one }, { id: b, kubeconfig: ./one }, { id: c }, { id: d }]";
  await expect(members(text)).rejects.toThrow(
    /b: it has the same kubeconfig and context as a\n {2}c, d: no kubeconfig/,
  );
});

test("--clusters goes by the file's labels, the Worker's where the file has none, and the ids", async () => {
  const all = await members(`
defaults: { kubeconfig: many }
clusters: [{ id: a, context: a, labels: { env: dev } }, { id: b, context: b }, { id: c, context: c }]`);
  const enrolled = ["a", "b"].map((id) => ({ id, labels: { env: "prod" } }));
  const select = (clusters) => selectMembers(all, enrolled, { clusters }).map(({ cluster }) => cluster.id);
  expect(["env!=prod", "id in (b,c)", "*"].map(select)).toEqual([
    ["a", "c"],
    ["b", "c"],
    ["a", "b", "c"],
  ]);
  expect(() => select("ring=canary")).toThrow("no cluster in the file matches");
  expect(() => select("")).toThrow("bad label selector");

  const withoutB = (clusters) => selectMembers(all, [], { clusters }, [{ id: "b", error: "busy" }]);
  expect(() => withoutB("env!=prod")).toThrow("cannot read the labels of b: busy");
  expect(withoutB("env!=prod,id!=b")).toHaveLength(2);
});

test("the advice after a failure keeps to the clusters that were selected", () => {
  const results = ["a", "b"].map((id) => ({ id, steps: [], failure: ["down"], notes: [] }));
  expect(summaryLines({ selected: ["a", "b", "c"], results, selector: "ring=canary" }).at(-1)).toContain(
    "--clusters 'ring=canary,id notin (a,b)'",
  );
});

test("an entry must lead to a cluster of its own", () => {
  const at = (id, uid, more) => ({ id, uid, namespace: "outrigger", hasRelay: false, ...more });
  const bound = (id, uid) => at(id, uid, { hasRelay: true, enrolled: { uid, relays: [{}] } });
  const found = [at("a", 1), at("b", 1), at("c", 2), at("d", 3), bound("e", 4), bound("f", 4)];
  const lost = { ...bound("g", 5), hasRelay: false };
  expect(Object.fromEntries(mistakenIdentities([...found, lost], [{ id: "prod", uid: 2 }]))).toEqual({
    a: expect.stringContaining("same cluster as that of b"),
    b: expect.stringContaining("same cluster as that of a"),
    c: expect.stringContaining("enrolled as prod"),
    g: expect.stringContaining("is not in the namespace outrigger"),
  });
});

test("a flag that the file leaves out is dropped only if that is meant, and the placements' records stay", () => {
  const earlier = { readOnly: true, proxy: "http://me:s3cret@proxy:80" };
  expect(() => replacedSettings(earlier, {}, () => false)).toThrow("(read-only: true; proxy: http://…@proxy:80)");
  expect(replacedSettings(earlier, { proxy: "p" }, (flag) => flag === "read-only")).toEqual({ proxy: "p" });
  expect(flagChanges(earlier, { ...earlier, readOnly: undefined })).toEqual(["--read-only: true → not set"]);

  const given = { acceptPlacementsFrom: ["admin"], watchNamespace: ["billing", "shop"] };
  const pinned = replacedSettings({ ...given, watchNamespace: ["shop"] }, given, () => false);
  expect(pinned.placementNamespace).toBe("shop");
  expect(replacedSettings(pinned, given, () => false)).toEqual(pinned);
});

test("it is time to deploy only when every cluster is seen to be ready", () => {
  const ready = (id, more) => ({ id, relay: "awaits-deploy", steps: [], failure: [], notes: [], ...more });
  const advice = (results, left) =>
    summaryLines({ selected: ["a", "b"], results, beforeDeploy: { unselected: [], others: [], ...left } }).join("\n");
  const both = [ready("a"), ready("b")];
  expect(advice(both).match(/time to deploy/g)).toHaveLength(1);
  expect(advice(both, { others: ["helm"] })).toMatch(/does not install those of helm.\n.*only then/);
  for (const early of [
    advice(both, { unselected: ["c"] }),
    advice([ready("a")]),
    advice([ready("a"), ready("b", { relay: "installed" })]),
    advice([ready("a"), ready("b", { failure: ["no image"] })]),
  ])
    expect(early).toMatch(/Do not deploy[^\n]*$/);
});

test("a terminal's block is erased whole, fits the window, and shows a cluster's text as text", () => {
  const shown = (isTTY) => {
    vi.stubEnv("TERM", "xterm");
    onTestFinished(() => vi.unstubAllEnvs());
    let text = "";
    const progress = createProgress(2, { isTTY, columns: 30, rows: 24, write: (more) => (text += more) });
    progress.update("a", "Role x", { passing: true });
    progress.update("a", `\x1b[2J${"w".repeat(30)}`);
    progress.finish("a", ["a: connected"]);
    return text;
  };
  expect(shown(false)).toBe(`a: \\u001b[2J${"w".repeat(30)}\n[1/2] a: connected\n`);
  expect(shown(true).split("\x1b[2F\x1b[J")).toEqual([
    "0 of 2 finished, 1 under way\n  a: Role x\n",
    `0 of 2 finished, 1 under way\n  a: \\u001b[2J${"w".repeat(15)}\n`,
    "[1/2] a: connected\n",
  ]);
});

test.for([
  ["running", [], {}, undefined],
  ["excluded", ["settings"], {}, undefined],
  ["paused", [], {}, undefined],
  ["running", ["mapping"], {}, undefined],
  ["waiting", [], { optional: true }, undefined],
  ["waiting", [], {}, false],
  ["waiting", ["unreachable"], {}, false],
  ["waiting", ["forbidden"], { optional: true }, true],
  ["paused", ["missing-crd"], {}, true],
])("a controller that is %s with %j, for a kind like %j, is stopped: %s", ([state, types, source, isStopped]) => {
  const problems = types.map((type) => ({ type, message: type }));
  const [found] = unstarted([{ name: "c", sources: [source] }], [{ name: "c", state, problems }]);
  expect(found?.isStopped).toBe(isStopped);
});

test.for([
  [["0.10.0", "0.9.1"], "0.9.1"],
  [["0.10.0-rc.1"], "0.10.0-rc.1"],
  [["0.10.0", "0.11.0-rc.1"], undefined],
  [[], undefined],
])("of the relays %j, %s is behind a Worker of 0.10.0", ([versions, oldest]) => {
  const relays = versions.map((version) => ({ version }));
  expect(behindOf({ relays }, { version: "0.10.0", protocol: 2 })?.relay).toBe(oldest);
});
