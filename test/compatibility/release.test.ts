// Runs the released relay against today's Worker, and the reverse. The release is built from git history.
import { execFile, spawnSync } from "node:child_process";
import { cp, mkdir, realpath, symlink } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bundleRelay } from "../../scripts/bundle-relay.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { startCluster } from "../../src/testing/index.ts";
import { startWorker } from "../../src/testing/worker.ts";
import { scrape } from "../fleet/support.ts";
import { spawnRelay } from "../install/relay-process.ts";
import { eventually } from "../support/eventually.ts";
import { Note } from "./operator.ts";

const RELEASE = "a00dce7";
const OPERATOR = "test/compatibility/operator.ts";
const hasHistory = spawnSync("git", ["cat-file", "-e", `${RELEASE}^{commit}`]).status === 0;
const run = promisify(execFile);

/** Unpacks the release in `root`, on today's dependencies, and gives its relay's bundle and its Worker's module. */
async function buildRelease(root) {
  await mkdir(root);
  const paths = ["package.json", "src", "durable-objects", "scripts/bundle-relay.ts"];
  await run("git", ["archive", "--output", join(root, "release.tar"), RELEASE, ...paths]);
  await run("tar", ["-xf", "release.tar"], { cwd: root });
  await symlink(await realpath("node_modules"), join(root, "node_modules"));
  await cp(OPERATOR, join(root, OPERATOR));
  await run(process.execPath, ["scripts/bundle-relay.ts", "relay.mjs"], { cwd: root });
  return { relay: join(root, "relay.mjs"), worker: join(root, OPERATOR) };
}

describe.skipIf(!hasHistory)(`the release ${RELEASE}, which a shallow clone lacks`, () => {
  let cluster;
  let worker;
  let credential;
  let released;
  let today;

  beforeAll(async () => {
    cluster = await startCluster({ crds: [Note], controlPlane: { controllerManager: false } });
    const { directory } = cluster.controlPlane;
    released = await buildRelease(join(directory, "release"));
    today = { relay: join(directory, "relay.mjs"), worker: OPERATOR };
    await bundleRelay(today.relay);
    worker = await startWorker({ entry: released.worker, stateDirectory: join(directory, "worker") });
    ({ credential } = await worker.admin("POST", "/v1/clusters", { id: "mixed" }));
  });
  afterAll(async () => {
    await worker?.stop();
    await cluster?.stop();
  });

  const admin = (method, path, body?) => worker.admin(method, `/v1/clusters/mixed/${path}`, body);

  async function startRelay(bundle) {
    const relay = spawnRelay([bundle, "--listen=127.0.0.1:0"], {
      OUTRIGGER_URL: worker.url,
      OUTRIGGER_CLUSTER: "mixed",
      OUTRIGGER_CREDENTIAL: credential,
      KUBECONFIG: cluster.controlPlane.kubeconfig,
    });
    onTestFinished(relay.stop);
    await relay.becomes("active");
    return relay;
  }

  function noteIn(namespace) {
    const key = { namespace, name: "note" };
    const read = () => cluster.client.get(Note, key);
    return {
      key,
      read,
      write: (text) => cluster.client.apply(Note, { metadata: key, spec: { text } }),
      shows: (status) => eventually(async () => (await read()).status).toMatchObject(status),
      dataOf: async (name) => (await cluster.client.get(ConfigMap, { namespace, name }))?.data,
    };
  }

  /** Takes one object through events, mappings, calls, timers, questions, a failure and its finalizer. */
  async function liveOneLife() {
    const { client } = cluster;
    const namespace = await cluster.namespace();
    const note = noteIn(namespace);
    await note.write("één 😀");
    await note.shows({ texts: ["één 😀"], secrets: [] });
    await client.delete(ConfigMap, { namespace, name: "copy" });
    await eventually(() => note.dataOf("copy")).toEqual({ text: "één 😀" });
    await client.create(Secret, { metadata: { namespace, name: "key" } });
    await note.shows({ secrets: ["key"] });
    // A scrape leaves out a relay that takes over two seconds.
    await eventually(() => scrape(worker)).toMatch(/^note_texts_total\{.*\} [1-9]/m);

    await note.write("fail");
    const why = () => admin("GET", `why?kind=Note&namespace=${namespace}&name=note`);
    await eventually(async () => (await why()).keys[0].runs[0].error).toContain("told to fail");
    expect((await admin("GET", "status")).status.controllers).toMatchObject([{ name: "note", failingCount: 1 }]);

    await admin("POST", "pause", { controller: "note", ...note.key });
    await eventually(async () => (await why()).keys[0].state).toBe("paused");
    await note.write("two");
    await admin("POST", "resume", { controller: "note", ...note.key });
    await note.shows({ texts: ["één 😀", "two"] });
    expect(await admin("GET", "permissions")).toEqual({ missing: [] });
    expect((await admin("GET", "finalizers")).finalizers).toMatchObject([{ controller: "note" }]);

    await client.delete(Note, note.key);
    await eventually(note.read).toBeUndefined();
    expect(await note.dataOf("farewell")).toEqual({ texts: "één 😀,two" });
  }

  test("its Worker serves today's relay, and its relay then serves today's Worker, on what it had stored", async () => {
    const first = await startRelay(today.relay);
    await liveOneLife();
    const kept = noteIn(await cluster.namespace());
    await kept.write("released Worker");
    await kept.shows({ texts: ["released Worker"] });
    expect(await first.stop()).toEqual({ code: 0, stderr: "" });

    await worker.deploy({ entry: today.worker });
    const second = await startRelay(released.relay);
    await kept.write("today's Worker");
    await kept.shows({ texts: ["released Worker", "today's Worker"] });
    await liveOneLife();
    expect([...first.logs, ...second.logs].filter(({ level }) => level === "error")).toEqual([]);
  });
});
