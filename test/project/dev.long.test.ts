import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { appendFile, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { findBinaries } from "../../src/testing/binaries.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { installedProject, run } from "./installed.ts";

const project = await installedProject();
const sessions = [];
afterAll(async () => {
  for (const session of sessions) await session.stop();
  await project.remove();
});

const path = (name) => join(project.directory, name);
const original = await readFile(path("src/controller.ts"), "utf8");
const saveController = (from = "", to = "") => writeFile(path("src/controller.ts"), original.replace(from, to));

function startDev(...args) {
  // Reading this kubeconfig would fail, so a session that works has not used it.
  const env = { ...process.env, KUBECONFIG: path("README.md") };
  const child = spawn(process.execPath, [project.bin, "dev", ...args], { cwd: project.directory, env });
  const exited = once(child, "exit");
  const session = {
    output: "",
    /** Forgets what was printed so far, makes a change, and waits for what it should print. */
    async after(change, pattern) {
      const start = session.output.length;
      await change();
      const printed = () => session.output.slice(start);
      return eventually(() => pattern.exec(printed()), {
        message: () => `${pattern} in:\n${printed()}`,
        timeout: 120_000,
      }).toBeTruthy();
    },
    async stop() {
      child.kill("SIGINT");
      return (await exited)[0];
    },
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (session.output += text));
  sessions.push(session);
  return session;
}

test("a session follows each save, from code that does not build to Ctrl-C", { timeout: 600_000 }, async () => {
  const kubectl = async (...args) =>
    (await run(".", (await findBinaries()).kubectl, ["--kubeconfig", kubeconfig, ...args])).output;
  const message = (wanted) =>
    eventually(() => kubectl("get", "greeting", "world", "-o", "jsonpath={.status.message}")).toBe(wanted);

  // It waits for code that builds, then installs the CRD and runs the sample.
  await saveController("const HELLO =", "const HELLO = =");
  const dev = startDev("--apply", "sample.yaml");
  await dev.after(() => {}, /Unexpected "="\s+src\/controller.ts:5:14:[\s\S]*^not loaded: waiting for a fix/m);
  const [, kubeconfig] = await dev.after(saveController, /export KUBECONFIG=(.*)\n[\s\S]*^ready/m);
  await message("Hello, world!");
  await eventually(() => dev.output).toMatch(/greeting default\/world: success in \d+m?s, 2 writes/);

  // A save reruns every object, even if `reconcile` itself is unchanged.
  await dev.after(() => saveController('"Hello"', '"Howdy"'), /^reloaded/m);
  await message("Howdy, world!");

  // A syntax error or a bad declaration leaves the last good code running.
  await dev.after(() => saveController("owns:", "owns"), /controller.ts:\d+:\d+:[\s\S]*^not loaded: the last good/m);
  await dev.after(() => saveController('"greeting"', '"Bad Name"'), /controller "Bad Name": .*\nnot loaded: the last/);
  await kubectl("patch", "greeting", "world", "--type=merge", "-p", '{"spec":{"name":"again"}}');
  await message("Howdy, again!");

  // A stack trace points at the source.
  const throwing = () => saveController("const message", 'if (spec) throw new Error("oops");\nconst message');
  await dev.after(throwing, /^ +at .*\(src\/controller.ts:14:\d+\)/m);

  // Variables, secrets and bindings come from the configuration, and reload with it.
  await appendFile(path("wrangler.toml"), '[vars]\nWORD = "Hi"\n[[kv_namespaces]]\nbinding = "KV"\nid = "kv"\n');
  await writeFile(path(".dev.vars"), "MARK=!\n");
  const source = original
    .replace("{ client }", "{ client, env }")
    .replace(
      /const message = .*/,
      'await env.KV.put("k", env.WORD); const message = (await env.KV.get("k")) + env.MARK;',
    );
  await dev.after(() => writeFile(path("src/controller.ts"), source), /^reloaded/m);
  await message("Hi!");
  await dev.after(() => writeFile(path(".dev.vars"), "MARK=?\n"), /^reloaded/m);
  await message("Hi?");

  // A changed kind changes its CRD.
  const kind = await readFile(path("src/greeting.ts"), "utf8");
  await writeFile(path("src/greeting.ts"), kind.replace("Whom to greet.", "The guest."));
  await eventually(() => kubectl("get", "crd", "-o", "yaml"), { timeout: 120_000 }).toContain("The guest.");

  // A webhook that is added is registered.
  const withWebhook = (await readFile(path("worker.ts"), "utf8"))
    .replace("{ createOperator }", "{ createOperator, defineValidatingWebhook }")
    .replace(
      "[greetings]",
      `[greetings], webhooks: [defineValidatingWebhook({
      name: "none", for: greetings.kind, failurePolicy: "Fail", validate: (_, { deny }) => deny("no changes"),
    })]`,
    );
  await dev.after(() => writeFile(path("worker.ts"), withWebhook), /^reloaded/m);
  await eventually(() => kubectl("label", "--overwrite", "--dry-run=server", "greeting", "world", "a=b")).toContain(
    "no changes",
  );

  // A named cluster is managed, and nothing is installed there.
  await writeFile(path("src/other.ts"), kind.replace('kind: "Greeting"', 'kind: "Other"'));
  await writeFile(
    path("named.ts"),
    `import { createOperator, defineController } from "outrigger";
    import { Namespace } from "outrigger/kinds";
    export { Greeting } from "./src/other.ts";
    const operator = createOperator({ controllers: [defineController({ name: "ns", for: Namespace, reconcile() {} })] });
    export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
    export default operator;`,
  );
  const named = startDev("named.ts", "--kubeconfig", kubeconfig);
  await named.after(() => {}, /ns default: success/);
  expect(await named.stop()).toBe(0);
  expect(await kubectl("get", "crd", "-o", "name")).toMatch(/^\S+\/greetings.example.com\n$/);

  // Ctrl-C removes the throwaway cluster.
  expect(await dev.stop()).toBe(0);
  expect(existsSync(kubeconfig)).toBe(false);
});

test.for([
  [["--context", "production"], "--context needs --kubeconfig"],
  [["--kubeconfig", ""], "It cannot be empty"],
  [["--kubeconfig", "absent"], "absent does not exist"],
  [["--kubeconfig", "sample.yaml", "--apply", "sample.yaml"], "cannot be used with"],
])("dev %j is refused", async ([args, reason]) => {
  expect(await commandLine().exits(1, "dev", path("wrangler.toml"), ...args)).toContain(reason);
});
