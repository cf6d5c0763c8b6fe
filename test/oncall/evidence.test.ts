import { spawn } from "node:child_process";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startEnvironment } from "../../src/testing/index.ts";
import { scrape } from "../fleet/support.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { Shop } from "./operator.ts";
import { BUGGY_CODE, BUGGY_LINE, OPERATOR, putShop } from "./support.ts";

const PASSWORD = "correct-horse";
const ENCODED = btoa(PASSWORD);
let env;
let cli;

beforeAll(async () => {
  env = await startEnvironment({
    worker: OPERATOR,
    crds: [Shop],
    webhooks: false,
    labels: { env: "prod" },
    relay: { allowQueries: true, acceptPlacementsFrom: ["admin"] },
    controlPlane: { controllerManager: false },
  });
  cli = commandLine(env.worker);
  await env.worker.admin("POST", "/v1/clusters", { id: "unborn", labels: { env: "prod" } });
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": ENCODED };
  await env.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login", annotations },
    data: { password: ENCODED },
  });
  await putShop(env, "default", "fine", { currency: "eur" });
  await putShop(env, "default", "abroad", { currency: "usd" });
  await putShop(env, "default", "waits", { currency: "eur", secret: "absent" });
  await env.settle();
});

afterAll(() => env?.stop());

const admin = (method, path, body?) => env.worker.admin(method, `/v1/clusters/test${path}`, body);
const why = async (name) => (await admin("GET", `/why?kind=shop&namespace=default&name=${name}`)).keys[0];
const failingCount = async () => (await admin("GET", "/status")).status?.controllers[0]?.failingCount;
const storage = (name) => env.storage("shop", { namespace: "default", name });

test("a failure keeps its line of source and its log through a pause, a restart and an absence, until it is mended", async () => {
  await putShop(env, "default", "broken", {});
  await eventually(failingCount).toBe(1);
  await admin("POST", "/pause", { controller: "shop" });
  await env.settle();
  await env.relay.stop();

  const [explained, status] = await Promise.all([
    cli.exits(2, "why", "test", "shop", "default/broken"),
    cli.exits(2, "status", "test"),
  ]);
  expect(explained).toMatch(new RegExp(`${BUGGY_LINE}\\d+: const currency`));
  expect(explained).toContain('info  pricing \\u001b[2J<b> {"shop":"broken"}');
  expect(status).toMatch(/away since 2\d+-.*shop default\/broken: Cannot read properties/s);
  expect(await scrape(env.worker)).toContain('outrigger_failing_keys{cluster="test",controller="shop"} 1');

  const runs = env.runs().length;
  await env.restartRelay();
  await eventually(failingCount).toBe(1);
  expect(await env.metrics()).toContain('outrigger_failing_keys{controller="shop"} 1');
  expect(await why("broken")).toMatchObject({ state: "paused", runs: [], failure: { source: { text: BUGGY_CODE } } });
  expect(env.runs()).toHaveLength(runs);

  await putShop(env, "default", "broken", { currency: "gbp" });
  await admin("POST", "/resume", { controller: "shop" });
  await eventually(failingCount).toBe(0);
  expect([await storage("broken"), await storage("fine")]).toEqual([undefined, undefined]);
  expect(env.runs({ name: "fine" }).filter(({ rowsWritten }) => rowsWritten > 0)).toEqual([]);
  await env.client.delete(Shop, { namespace: "default", name: "broken" });
});

test("no Secret's data reaches the evidence or the logs, and a failure goes with its object while no relay looks", async () => {
  await putShop(env, "default", "leaky", { secret: "login", refuse: true });
  await eventually(failingCount).toBe(1);
  await eventually(() => JSON.stringify(env.logs)).toContain("about to sign in");
  const told = JSON.stringify([
    await why("leaky"),
    await admin("GET", "/logs"),
    await admin("GET", "/status"),
    await storage("leaky"),
    env.logs,
  ]);
  expect(told).toContain("the password [redacted] was refused");
  expect(told).toContain("about to sign in");
  expect(told).not.toMatch(new RegExp(`${PASSWORD}|${ENCODED}`));

  await env.relay.stop();
  await env.client.delete(Shop, { namespace: "default", name: "leaky" });
  await env.restartRelay();
  await eventually(() => storage("leaky")).toBeUndefined();
  await eventually(failingCount).toBe(0);
});

test("a waiting object is listed with its reason, apart from failures, and any object is found by part of its name", async () => {
  await env.settle();
  const found = (await cli.exits(2, "find", "AIT")).trim().split("\n").slice(1);
  expect(found).toEqual([expect.stringMatching(/^test +shop +default\/waits +waiting +Ready=False/)]);
  const status = await cli.ok("status", "test");
  const mistyped = { controller: "shop", namespace: "default", name: "fime" };
  expect(await admin("POST", "/pause", mistyped)).toMatchObject({ unknownObject: true });
  expect(status).toContain("warn  test waiting: shop default/waits: Ready=False (SecretMissing): waiting for absent");
  await admin("POST", "/resume", { all: true });
  expect(await env.metrics()).toContain('outrigger_waiting_objects{controller="shop"} 1');
  expect(await admin("GET", "/objects?offset=1&count=1")).toMatchObject({ total: 3, objects: [{ name: "abroad" }] });
});

test("`logs -f` follows one key, across a restart of the relay", async () => {
  const variables = { OUTRIGGER_URL: env.worker.url, OUTRIGGER_ADMIN_TOKEN: env.worker.adminToken };
  const child = spawn(process.execPath, ["src/cli/main.ts", "logs", "-f", "test", "Shop", "default/fine"], {
    env: variables,
  });
  onTestFinished(() => void child.kill());
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data));
  await eventually(() => output).toMatch(/shop default\/fine info {2}pricing \\u001b.*\n.*run: success/);
  await env.restartRelay();
  await eventually(() => output).toMatch(/the relay has changed.*run: success/s);
  expect(output).not.toContain("default/waits");
});

test("`get` lists any kind, names the clusters that cannot answer, and gives no Secret's data", async () => {
  const [table, secrets] = await Promise.all([
    cli.exits(2, "get", "cm", "-A", "--clusters", "env=prod", "--where", "data.currency~US"),
    cli.exits(2, "get", "secrets", "--json", "--column", "data.password"),
  ]);
  expect(table).toMatch(/^CLUSTER +NAMESPACE +NAME +DATA +AGE +DATA.CURRENCY\ntest +default +abroad +1 +\w+ +USD\n$/);
  expect(JSON.parse(secrets)).toMatchObject({
    items: [{ cluster: "test", object: { kind: "Secret", metadata: { name: "login" } } }],
    failed: [{ id: "unborn", error: expect.stringContaining("no relay is connected") }],
  });
  expect(secrets).not.toContain(ENCODED);
  const rows = async (query) => (await admin("GET", `/query?${query}`)).rows;
  expect(await rows("kind=Secret&where=data.password~")).toEqual([]);
  expect(await rows("kind=shops.example.com&name=fine")).toHaveLength(1);
  expect(await rows("kind=ns&labels=kubernetes.io/metadata.name=default")).toHaveLength(1);
  await expect(rows("kind=nothing")).rejects.toThrow("serves no kind called nothing");
  await expect(rows("kind=pods&where=spec.containers[0].image=x")).rejects.toThrow(/400.*no brackets/);

  onTestFinished(() => env.restartRelay({ namespaces: undefined, allowQueries: true }));
  await env.restartRelay({ namespaces: ["kube-public"] });
  await env.settle();
  expect(await rows("kind=secrets")).toEqual([]);
  await expect(rows("kind=secrets&namespace=default")).rejects.toThrow("outside its scope");
  await env.restartRelay({ allowQueries: false });
  await env.settle();
  await expect(rows("kind=pods")).rejects.toThrow("not started with --allow-queries");
});

test("a refusal that quotes a placed Secret reaches no status, explanation or log", async () => {
  const policy = (kind, spec) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind,
    metadata: { name: "quoting" },
    spec,
  });
  const resourceRules = [{ apiGroups: [""], apiVersions: ["v1"], resources: ["secrets"], operations: ["CREATE"] }];
  const messageExpression = "'too weak: ' + object.data.password";
  await env.apply([
    policy("ValidatingAdmissionPolicy", {
      matchConstraints: { resourceRules },
      validations: [{ expression: "object.metadata.name != 'placed'", messageExpression, reason: "Forbidden" }],
    }),
    policy("ValidatingAdmissionPolicyBinding", { policyName: "quoting", validationActions: ["Deny"] }),
  ]);
  onTestFinished(() => env.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", "quoting"));
  const create = ["create", "secret", "generic", "placed", `--from-literal=password=${PASSWORD}`, "--dry-run=server"];
  await eventually(() => env.kubectl(...create).catch(String)).toContain(`too weak: ${ENCODED}`);

  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "placed" }, stringData: { password: PASSWORD } };
  const spec = { clusters: { ids: ["test"] }, namespace: "default", objects: [secret] };
  const placement = { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name: "login" }, spec };
  await env.worker.admin("PUT", "/v1/placements/login", placement);
  onTestFinished(async () => {
    await env.worker.admin("DELETE", "/v1/placements/login");
    await eventually(() => env.worker.admin("GET", "/v1/placements")).toMatchObject({ placements: [] });
  });
  for (const read of [
    () => env.worker.admin("GET", "/v1/placements/login"),
    () => admin("GET", "/why?kind=Placement&name=login"),
    () => admin("GET", "/logs"),
    () => env.logs,
  ]) {
    const told = async () => JSON.stringify(await read());
    await eventually(told).toContain("too weak: [redacted]");
    expect(await told()).not.toMatch(new RegExp(`${PASSWORD}|${ENCODED}`));
  }
});
