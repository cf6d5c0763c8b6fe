import { writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Gadget, Note, Widget } from "../fixtures/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { OPERATOR, prepareNamespace, reconciles, run, runPod } from "./pod.ts";
import { relayProcesses, spawnRelay } from "./relay-process.ts";
import { guardedWorker, listening, privateTls } from "./servers.ts";

let env;
let relays;
let caFile;

beforeAll(async () => {
  env = await startEnvironment({
    worker: OPERATOR,
    crds: [Widget, Gadget, Note],
    controlPlane: { controllerManager: false },
  });
  relays = await relayProcesses(env);
  caFile = await file("company.pem", env.controlPlane.ca);
});
afterEach(() => relays?.stopAll());
afterAll(() => env?.stop());

async function file(name, content) {
  const path = join(env.controlPlane.directory, name);
  await writeFile(path, content);
  return path;
}

async function closing(starting) {
  const server = await starting;
  onTestFinished(server.close);
  return server;
}

let errands = 0;
/** Has the `errand` controller do one thing, and gives how it went. */
async function errand(namespace, text, ref) {
  const name = `errand-${++errands}`;
  await env.client.create(Note, { metadata: { namespace, name }, spec: { text, ref } });
  const logged = () => env.logs.find((line) => line.message === "errand" && line.name === name)?.result;
  return eventually(logged, { message: name }).toBeDefined();
}

test("the Deployment's command line works as its service account, through a proxy", async () => {
  const worker = await closing(guardedWorker(env, { "x-team": "platform", "cf-access-client-secret": "s" }));
  const namespace = await prepareNamespace(env, { access: { "CF-Access-Client-Secret": "s" } });
  const watched = await env.namespace();
  const manifests = await commandLine().ok(
    ...["manifests", `--operator=${OPERATOR}`, `--url=${worker.url}`, "--cluster=test", "--image=relay:1"],
    ...[`--namespace=${namespace}`, `--watch-namespace=${watched}`, "--controller=greeting"],
    ...[
      `--proxy=${worker.proxy}`,
      "--ca-config-map=company-ca",
      "--headers-secret=access",
      "--relay-header=X-Team: platform",
    ],
  );
  await env.kubectl("apply", "--validate=strict", "-f", await file("manifests.yaml", manifests));

  const { relay, container } = await runPod(env, namespace);
  onTestFinished(relay.stop);
  await relay.becomes("active");
  for (const probe of [container.livenessProbe, container.readinessProbe])
    expect((await relay.get(probe.httpGet.path)).status).toBe(200);
  await reconciles(env, watched, "through the proxy");
  expect((await relay.get("/metrics")).text).toMatch(/controller_runtime_reconcile_total\{controller="greeting"/);
  expect(relay.logs.filter(({ message }) => /API server rejects|forbidden/.test(message))).toEqual([]);
});

describe("the way to the Worker", () => {
  test("may be a proxy that has TLS and a password", async () => {
    const worker = await closing(guardedWorker(env, { "x-token": "t" }, { secureProxy: true, password: "p@ss:/%" }));
    const namespace = await env.namespace();
    relays.start({
      workerUrl: worker.url,
      args: [`--ca-file=${caFile}`, `--namespace=${namespace}`],
      variables: { HTTPS_PROXY: worker.proxy, OUTRIGGER_HEADERS: "X-Token: t" },
    });
    await reconciles(env, namespace, "through a secure proxy");
  });

  test("is the command's way too", async () => {
    const worker = await closing(guardedWorker(env, { "x-token": "t" }, { password: "p@ss" }));
    // Node reads NODE_EXTRA_CA_CERTS only as it starts.
    const args = ["src/cli/main.ts", "cluster", "list", `--url=${worker.url}`, "--header=X-Token: t"];
    const { stdout } = await run(process.execPath, args, {
      env: { OUTRIGGER_ADMIN_TOKEN: env.worker.adminToken, HTTPS_PROXY: worker.proxy, NODE_EXTRA_CA_CERTS: caFile },
    });
    expect(stdout).toMatch(/^test +/m);
  });

  test("names each thing that is missing on it", async () => {
    const worker = await closing(guardedWorker(env, { "x-token": "t" }, { password: "right" }));
    const start = (args, variables) =>
      relays.start({ workerUrl: worker.url, args, variables: { HTTPS_PROXY: worker.proxy, ...variables } });
    const trusting = [`--ca-file=${caFile}`];
    await Promise.all([
      start([]).says(/certificate.*--ca-file/),
      start(trusting).says(/302.*Cloudflare Access/),
      start(trusting, { HTTPS_PROXY: worker.proxy.replace("right", "wrong") }).says(
        /through the proxy 127.0.0.1:\d+: .*407/,
      ),
      start(trusting, { NO_PROXY: "127.0.0.0/8" }).says(/no tunnel to the Worker at https:\/\/127.0.0.1:\d+: /),
    ]);
  });
});

describe("bad input", () => {
  test("a wrong credential is named, and the relay connects once its file is put right", async () => {
    const right = env.relayOptions.credential();
    const path = await file("credential", right.replace(/whsec_.{4}/, "whsec_AAAA"));
    const relay = relays.start({ args: [`--credential-file=${path}`] });
    await relay.says(/401: the signature is wrong: the credential is not this cluster's/);
    expect(await relay.get("/readyz")).toMatchObject({ status: 503, text: expect.stringContaining("401") });
    await writeFile(path, `${right}\r\n`);
    await relay.becomes("active");
  });

  test("an API server that is unreachable, or rejects the token, is named, and the relay stays alive", async () => {
    const dead = await closing(listening(createTcpServer((socket) => socket.destroy())));
    const server = `https://127.0.0.1:${dead.port}`;
    const config = {
      clusters: [{ name: "c", cluster: { server } }],
      contexts: [{ name: "c", context: { cluster: "c" } }],
    };
    const unreachable = relays.start({ kubeconfig: await file("dead.yaml", JSON.stringify(config)) });
    const rejected = relays.start({ kubeconfig: await env.controlPlane.kubeconfigFor("wrong") });
    await unreachable.says(new RegExp(`no answer from the API server at ${server}`));
    await rejected.says(/the API server rejects the credentials/);
    expect((await unreachable.get("/healthz")).status).toBe(200);
    expect((await unreachable.get("/readyz")).status).toBe(503);
    unreachable.signal("SIGINT");
    expect(await unreachable.ended).toEqual({ code: 0, stderr: "" });
  });

  test("a wrong option ends the command with status 1 and one line", async () => {
    const cli = spawnRelay(["src/cli/main.ts", "relay", "--worker-url=example.com", "--cluster=test"], {
      OUTRIGGER_CREDENTIAL: "x",
    });
    const bundle = relays.start({ args: ["--context=absent"] });
    expect(await cli.ended).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^outrigger: .*must begin with https.*\n$/),
    });
    expect(await bundle.ended).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^outrigger: .*no context "absent".*\n$/),
    });
  });
});

describe("the owner's brake", () => {
  async function privateApi() {
    const seen = [];
    const server = createServer(privateTls(env.controlPlane), (request, response) => {
      seen.push(request.method);
      response.end("private words");
    });
    const origin = `https://127.0.0.1:${(await closing(listening(server))).port}`;
    return { seen, origin, flag: `--allow-origin=${origin}=${caFile}` };
  }

  test("--controller runs no other", async () => {
    const namespace = await env.namespace();
    await env.client.create(Widget, { metadata: { namespace, name: "ignored" }, spec: { text: "" } });
    const relay = relays.start({ args: ["--controller=errand,misspelt", `--namespace=${namespace}`] });
    expect(await errand(namespace, "write", namespace)).toBe("done");
    const [{ name }, ...others] = (await env.client.list(ConfigMap, { namespace })).map(({ metadata }) => metadata);
    expect([name, others]).toEqual(["errand", []]);
    expect(env.logs.filter((line) => line.namespace === namespace && line.controller === "greeting")).toEqual([]);
    await relay.says(/--controller names misspelt/);
  });

  test("--read-only refuses writes and unsafe outside calls, though RBAC allows them", async () => {
    const namespace = await env.namespace();
    const api = await privateApi();
    relays.start({ args: ["--read-only", api.flag, `--namespace=${namespace}`] });
    expect(await errand(namespace, "write", namespace)).toMatch(/^Refused: .*read-only/);
    expect(await errand(namespace, "post", api.origin)).toMatch(/^Refused: .*read-only/);
    expect(await errand(namespace, "list", namespace)).toBe("done");
    expect(await errand(namespace, "call", api.origin)).toBe("done");
    expect(await env.client.list(ConfigMap, { namespace })).toEqual([]);
    expect(api.seen).toEqual(["GET"]);
  });

  test("--namespace makes reads and writes elsewhere throw, and delivers nothing from there", async () => {
    const [first, second, outside] = await Promise.all([env.namespace(), env.namespace(), env.namespace()]);
    await env.client.create(Note, { metadata: { namespace: outside, name: "unseen" }, spec: { text: "list" } });
    const relay = relays.start({ args: [`--namespace=${first}`, `--namespace=${second}`] });
    for (const [what, where] of [
      ["get", outside],
      ["list", outside],
      ["list", ""],
      ["write", outside],
      ["label", first],
    ])
      expect(await errand(first, what, where), `${what} ${where}`).toMatch(
        new RegExp(`^Refused: .*${first}, ${second}`),
      );
    expect(await errand(first, "write", second)).toBe("done");
    expect(env.logs.filter(({ namespace }) => namespace === outside)).toEqual([]);
    expect(relay.logs.filter(({ message }) => message === "audit")).toEqual([]);
  });

  test("--audit logs each write, Secret read and outside call, by name and never by content", async () => {
    const namespace = await env.namespace();
    const api = await privateApi();
    await env.apply([
      { apiVersion: "v1", kind: "Secret", metadata: { namespace, name: "key" }, stringData: { k: "private words" } },
    ]);
    const relay = relays.start({ args: ["--audit", api.flag, `--namespace=${namespace}`] });
    await errand(namespace, "list", namespace);
    await errand(namespace, "write", namespace);
    await errand(namespace, "write", "default");
    await errand(namespace, "secret", "key");
    await errand(namespace, "post", `${api.origin}/things?token=private`);
    const by = { controller: "errand", key: expect.stringContaining(`${namespace}/errand-`), run: expect.any(String) };
    await eventually(() => relay.logs.filter(({ message }) => message === "audit")).toMatchObject([
      { ...by, action: "write", verb: "create", resource: "configmaps", namespace, name: "errand", code: 201 },
      { ...by, action: "write", verb: "create", namespace: "default", code: 403 },
      { ...by, action: "read-secret", namespace, name: "key" },
      { ...by, action: "outside-call", method: "POST", origin: api.origin, path: "/things", status: 200 },
    ]);
    expect(JSON.stringify(relay.logs)).not.toMatch(new RegExp(`private|${btoa("private words")}`));
  });
});
