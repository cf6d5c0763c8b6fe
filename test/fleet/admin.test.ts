// The admin routes and the commands that need no relay.

import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, expect, test } from "vitest";
import { createSandbox } from "../../src/testing/processes.ts";
import { commandLine } from "../support/command-line.ts";
import { workerAlone } from "../support/worker-alone.ts";
import { enrol, removeAfterwards, scrape, WORKER } from "./support.ts";

const worker = await workerAlone(WORKER);
const { directory, close } = createSandbox(tmpdir());
afterAll(() => Promise.all([worker.stop(), close()]));
const cli = commandLine(worker);
const enrolled = async () => (await worker.admin("GET", "/v1/clusters")).clusters;

describe("reaching the Worker", () => {
  test("a missing or wrong address or token is named, and the token never travels in the clear", async () => {
    expect(await commandLine().exits(1, "status")).toContain("set OUTRIGGER_URL");
    expect(await cli.exits(1, "status", "--url", "http://worker.invalid")).toContain("must begin with https://");
    const stranger = commandLine(worker, { OUTRIGGER_ADMIN_TOKEN: "wrong" });
    expect(await stranger.exits(2, "doctor")).toMatch(/ok +url.*\nfail +token: .*check OUTRIGGER_ADMIN_TOKEN/);
  });

  test("no admin route answers without the token", async () => {
    await enrol(worker, "test");
    const reads = ["", "/status", "/why", "/finalizers", "/permissions"].map((path) => `GET /v1/clusters/test${path}`);
    const changes = ["rotate", "rebind", "forget", "pause", "resume", "reconcile", "triggers/mirror"];
    for (const route of [
      ...["/v1/clusters", "/v1/status", "/v1/controllers", "/metrics"].map((path) => `GET ${path}`),
      ...reads,
      ...changes.map((path) => `POST /v1/clusters/test/${path}`),
      ...["POST /v1/clusters", "PATCH /v1/clusters/test", "DELETE /v1/clusters/test?force=true"],
      "DELETE /v1/clusters/test/triggers/mirror",
    ]) {
      const [method, path] = route.split(" ");
      expect((await fetch(worker.url + path, { method })).status, route).toBe(401);
    }
  });
});

describe("clusters", () => {
  test("enrolling with no location warns on standard error, which leaves the credential alone for a pipe", async () => {
    const add = (id, ...more) => {
      removeAfterwards(worker, id);
      return cli.run("cluster", "add", id, "--credential-only", ...more);
    };
    const stdout = expect.stringMatching(/^\S+\n$/);
    expect(await add("anywhere")).toEqual({ code: 0, stdout, stderr: expect.stringContaining("no --location") });
    expect(await add("placed", "--location", "weur")).toEqual({ code: 0, stdout, stderr: "" });
  });

  test("no cluster can be enrolled as admin, which is a source of placements", async () => {
    expect(await cli.exits(1, "cluster", "add", "admin")).toContain(
      "admin stands for people as the source of a placement",
    );
  });

  test.for(["", ".", ".."])("the name %j cannot turn one route into another", async (name) => {
    for (const command of [
      ["cluster", "remove"],
      ["token", "revoke"],
      ["placement", "delete"],
      ["trigger", "revoke", "a", "b"],
    ])
      expect(await cli.exits(1, ...command, name)).toContain(`"${name}" is not a valid name`);
  });

  test("a name is escaped in the path", async () => {
    expect(await cli.exits(1, "token", "revoke", "a/../b?c")).toContain("no token is named a/../b?c");
  });

  test("a fleet larger than a page is listed whole, and metric shards cover it once", async () => {
    const ids = Array.from({ length: 105 }, (_, i) => `many-${String(i).padStart(3, "0")}`);
    for (const id of ids) await enrol(worker, id);

    expect((await worker.admin("GET", "/v1/status?limit=5000")).next).toBe("many-099");
    const { clusters } = JSON.parse(await cli.exits(2, "status", "--json"));
    expect(clusters.map(({ id }) => id)).toEqual(ids);
    const shards = [];
    for (const shard of [0, 1])
      shards.push((await scrape(worker, `?shards=2&shard=${shard}`)).match(/(?<=_up\{cluster=")[^"]+/g));
    expect(shards.flat().sort()).toEqual(ids);
    expect(Math.min(...shards.map(({ length }) => length))).toBeGreaterThan(25);
  });

  test.each([
    ["POST", "/v1/clusters", { id: "Bad_Id" }, /400.*lower-case/],
    ["POST", "/v1/clusters", { id: "ok", labels: { "a b": "c" } }, /400.*not a valid label key/],
    ["POST", "/v1/clusters", { id: "ok", settings: { mirror: { suffix: 1 } } }, /400.*suffix/],
    ["GET", "/v1/clusters/nowhere/status", undefined, /404.*not enrolled/],
    ["PATCH", "/v1/clusters/test", { settings: { mirror: { sufix: "" } } }, /400.*sufix: no such setting/],
    [
      "PATCH",
      "/v1/clusters/test",
      { settings: { miror: { enabled: false } } },
      /400.*this cluster has mirror, rollout/,
    ],
    ["PATCH", "/v1/clusters/test", { settings: { late: { enabled: false } } }, /400.*selector of late/],
    ["POST", "/v1/clusters/test/rotate", { overlap: "soon" }, /400.*overlap/],
    ["POST", "/v1/clusters/test/rotate", { overlap: "-1h" }, /400.*overlap/],
    ["POST", "/v1/clusters/test/pause", { controller: "miror" }, /404.*no controller is named miror/],
    ["POST", "/v1/clusters/test/pause", { controller: "mirror", name: "a" }, /400.*needs a namespace/],
    ["POST", "/v1/clusters/test/pause", { controller: "mirror", namespace: "a" }, /400.*needs the name/],
  ])("%s %s refuses %j and changes nothing", async (method, path, body, problem) => {
    await enrol(worker, "test");
    const before = await enrolled();
    await expect(worker.admin(method, path, body)).rejects.toThrow(problem);
    expect(await enrolled()).toEqual(before);
  });

  test("`cluster apply` makes the fleet match a file, and finds nothing to do the second time", async () => {
    await enrol(worker, "far");
    await worker.admin("POST", "/v1/clusters/far/rebind", { uid: crypto.randomUUID() });
    removeAfterwards(worker, "near");
    const file = join(directory, "fleet.yaml");
    const apply = ["cluster", "apply", "-f", file];
    await writeFile(
      file,
      "clusters:\n  - id: near\n    labels: { env: dev }\n    settings: { latch: { enabled: false } }\n",
    );
    expect(await cli.ok(...apply, "--dry-run")).toContain("would enrol near");
    expect(await cli.ok(...apply)).toMatch(/enrolled near.*far is not in the file/s);
    expect(await cli.ok(...apply)).toContain("unchanged near");
    await writeFile(file, "clusters:\n  - id: near\n    labels: { tier: a }\n");
    expect(await cli.exits(2, ...apply, "--prune")).toContain("failed far: cannot tell");
    const { labels, settings } = (await enrolled()).at(-1);
    expect({ labels, settings }).toEqual({ labels: { tier: "a" }, settings: { latch: { enabled: false } } });
    await writeFile(file, "clusters:\n  - id: far\n");
    expect(await cli.ok(...apply, "--prune")).toContain("removed near");
  });
});

test("a deployed Worker gives the same permissions as its module", async () => {
  const deployed = await cli.ok("manifests", "--rbac-only");
  expect(deployed).toContain("widgets/status");
  expect(deployed).toBe(await commandLine().ok("manifests", "--rbac-only", `--operator=${WORKER}`));
});

test("`release` outside a project guesses no operator", async () => {
  const args = [resolve("src/cli/main.ts"), "release", "--kubeconfig", join(directory, "absent")];
  await expect(promisify(execFile)(process.execPath, args, { cwd: directory })).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining("there is no operator here"),
  });
});
