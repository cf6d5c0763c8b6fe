// `placement sync` from real git checkouts, and commits that change several placements at once.
import { execFileSync } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { ConfigMap } from "../../src/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { at, colourIn, documentOf, map, PROD, startCanaryAndProd } from "./support.ts";

const fleet = await startCanaryAndProd();
afterAll(fleet.stop);
const { prod } = fleet.clusters;
const { ok, exits, run } = commandLine(fleet.worker);

let commits = 0;
function git(cwd, ...args) {
  const env = { ...process.env, GIT_COMMITTER_DATE: `${1_800_000_000 + commits++} +0000` };
  execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
    cwd,
    env,
    stdio: "pipe",
  });
}
const syncOf = (checkout) => ["placement", "sync", join(checkout, "fleet"), "--prune"];

async function repository() {
  const root = await mkdtemp(join(tmpdir(), "outrigger-checkouts-"));
  onTestFinished(() => rm(root, { recursive: true }));
  const [main, origin] = [join(root, "main"), `file://${root}/main`];
  git(root, "init", "-b", "main", "main");
  git(main, "remote", "add", "origin", origin);
  return {
    main,
    /** Commits exactly these placements, and gives the arguments that sync them. */
    async commit(specs, checkout = main) {
      await rm(join(checkout, "fleet"), { recursive: true, force: true });
      for (const [name, spec] of Object.entries(specs)) {
        await mkdir(join(checkout, "fleet", name), { recursive: true });
        const document = documentOf(name, { clusters: PROD, objects: [map(name)], ...spec });
        await writeFile(join(checkout, "fleet", name, "placement.yaml"), stringify(document));
      }
      git(checkout, "add", "-A");
      git(checkout, "commit", "--allow-empty", "-m", "Change the fleet");
      return syncOf(checkout);
    },
    clone(name, ...flags) {
      git(root, "clone", ...flags, origin, name);
      return join(root, name);
    },
  };
}
const uidOf = async (name) => (await prod.client.get(ConfigMap, at(name)))?.metadata.uid;
const broken = (name) => ({ objects: [{ ...map(name), data: { "not a key": "" } }] });

test("a checkout that is behind the last sync, or on another branch, changes nothing", async () => {
  const { main, commit, clone } = await repository();
  await ok(...(await commit({ old: {} })));
  const [stale, shallow, branched] = [clone("stale"), clone("shallow", "--depth=1"), clone("branched", "--depth=1")];
  git(main, "worktree", "add", "-b", "topic", "../topic");
  await ok(...(await commit({ old: {}, added: {} })), "--wait");
  await commit({ old: {} }, join(main, "../topic"));
  git(branched, "switch", "-c", "topic");
  await commit({ old: {} }, branched);
  for (const checkout of [stale, shallow, branched, join(main, "../topic")]) {
    expect(await exits(1, ...syncOf(checkout))).toMatch(/was synced from commit \w{7}.*--take-over/);
  }
  expect(await run(...syncOf(stale), "--dry-run")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^Warning: .* was synced from commit/),
  });

  expect((await fleet.placement("added")).phase).toBe("complete");

  // The job of a commit that changes nothing can overtake that of the commit which it reverts.
  await commit({ old: {} });
  const overtaken = clone("overtaken", "--depth=1");
  await commit({ old: {}, added: {} });
  await ok(...syncOf(clone("newest", "--depth=1")));
  await exits(1, ...syncOf(overtaken));

  const withoutPrune = syncOf(stale).slice(0, -1);
  await ok(...withoutPrune, "--take-over");
  expect(await ok(...withoutPrune)).toContain("old: unchanged");
  await exits(1, ...syncOf(stale));
  await ok(...syncOf(stale), "--take-over", "--wait");
  expect(await colourIn(prod, "added")).toBeUndefined();
});

test("a folder outside a repository is not taken for one that has the same path on another machine", async () => {
  const { main, commit } = await repository();
  const sync = await commit({ local: {} });
  await rm(join(main, ".git"), { recursive: true });
  await ok(...sync);
  expect((await fleet.placement("local")).folder).toContain(`${hostname()}:/`);
});

test("what a sparse checkout leaves out is not taken for removed", async () => {
  const { commit, clone } = await repository();
  await ok(...(await commit({ seen: {}, unseen: {} })));
  const sparse = clone("sparse");
  git(sparse, "sparse-checkout", "set", "fleet/seen");
  expect(await exits(1, ...syncOf(sparse))).toMatch(/unseen\/placement.yaml.*sparse/);
  await ok("placement", "apply", "-f", join(sparse, "fleet/seen"));
  expect((await fleet.placement("unseen")).phase).not.toBe("deleting");
});

test("a submodule that has not been updated is not taken for the newest", async () => {
  const [{ main, commit }, chart] = [await repository(), await repository()];
  const sync = await commit({ outer: {} });
  await chart.commit({ inner: {} });
  await chart.commit({ inner: { objects: [map("inner"), map("newer")] } });
  git(main, "-c", "protocol.file.allow=always", "submodule", "add", chart.main, "fleet/inner");
  git(main, "commit", "-m", "Add a submodule");
  await ok(...sync);
  git(join(main, "fleet/inner"), "checkout", "HEAD~");
  expect(await exits(1, ...sync)).toMatch(/fleet\/inner is not at the commit.*git submodule update/);
});

test("objects that move between placements in one commit are never deleted", async () => {
  const { commit } = await repository();
  const [left, right] = [{ objects: [map("left")] }, { objects: [map("right")] }];
  await ok(...(await commit({ a: left, z: right })), "--wait");
  const uids = [await uidOf("left"), await uidOf("right")];
  expect(await exits(1, ...(await commit({ a: left, renamed: right })))).toMatch(
    /right moves here from z.*adopt: true/,
  );
  expect(await exits(1, ...(await commit({ a: {}, z: right, m: left })))).toMatch(/left moves here from a/);

  const both = { objects: [...left.objects, ...right.objects], adopt: true };
  const swap = await commit({ a: { ...right, adopt: true }, z: { ...left, adopt: true } });
  expect(await exits(1, ...swap)).toContain("would wait for each other: a -> z -> a");
  expect(await exits(1, ...(await commit({ a: { dependsOn: ["z"] }, z: both })))).toContain("z -> a -> z");

  // The one that lets go is applied first.
  const move = await commit({ a: {}, z: { ...both, rollout: { onFailure: "undo" } } });
  expect(await ok(...move, "--dry-run")).toMatch(/left \(dropped, and kept.*left: handed over.*left: unchecked/s);
  await ok(...move, "--wait");
  await ok(...(await commit({ a: {}, renamed: both })), "--wait");
  expect([await uidOf("left"), await uidOf("right")]).toEqual(uids);
});

test("a cluster does not go ahead without the revision of a dependency that was undone", async () => {
  const { commit } = await repository();
  const rollout = { onFailure: "undo" };
  const app = (colour) => ({ dependsOn: ["base"], objects: [map("app", colour)] });
  await ok(...(await commit({ base: { rollout }, app: app("blue") })), "--wait");
  const { code, stderr } = await run(
    ...(await commit({ base: { ...broken("base"), rollout }, app: app("red") })),
    "--wait",
  );
  expect(await colourIn(prod, "app")).toBe("blue");
  expect([code, stderr]).toEqual([2, expect.stringContaining("it depends on base, which has undone revision 2")]);
  await ok("placement", "retry", "app", "--wait");
  expect(await colourIn(prod, "app")).toBe("red");
});

test("a wait ends when what it waits for has halted", async () => {
  const { commit } = await repository();
  const rollout = { waves: [{ matchLabels: { ring: "canary" } }] };
  await ok(...(await commit({ low: {}, high: { dependsOn: ["low"], rollout } })), "--wait");
  const sync = await commit({ high: { ...broken("high"), rollout } });
  for (const _ of ["orders the deletion", "finds it unfinished"]) {
    const { code, stderr } = await run(...sync, "--wait");
    expect([code, stderr]).toEqual([2, expect.stringContaining("after high, which depends on it until its halted")]);
  }
  await fleet.place("top", {
    clusters: { ids: ["prod"] },
    objects: [],
    dependsOn: ["high"],
    rollout: { deadline: "2s" },
  });
  await fleet.reaches("top", "halted");
  await ok(...(await commit({ high: { rollout } })));
  await eventually(() => fleet.placement("low")).toBeUndefined();
});
