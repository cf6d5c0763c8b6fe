// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a placement's variables are spelt like this
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Lease } from "../../src/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { applying, at, colourIn, map, placing, startCanaryAndProd } from "./support.ts";

const fleet = await startCanaryAndProd();
afterAll(fleet.stop);
const { canary, prod } = fleet.clusters;
const { placed, remove } = placing(fleet);
const { ok, exits, json } = commandLine(fleet.worker);

const set = (id, ...values) => ok("cluster", "set", id, ...values.flatMap((value) => ["--value", value]));
const valuesOf = async (id) => (await fleet.worker.admin("GET", `/v1/clusters/${id}`)).values;
const using = (name, key) => ({ substitute: true, objects: [map(name, `\${cluster.values.${key}}`)] });
const ONLY_PROD = { clusters: { ids: ["prod"] } };

test("a missing value fails only its cluster, which is written nothing until the value is set", async () => {
  const spec = { leaseDurationSeconds: "${cluster.values.seconds}", holderIdentity: "in-${cluster.values.account}" };
  const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: at("typed"), spec };
  await set("canary", "seconds=30", "account=012345678901");
  await set("prod", "seconds=60");
  await placed("typed", { substitute: true, objects: [map("typed", "${cluster.values.seconds}"), lease] }, "halted");
  expect(await exits(2, "placement", "status", "typed")).toContain(
    "Lease default/typed needs the value account, which prod lacks",
  );
  await eventually(async () => (await canary.client.get(Lease, at("typed")))?.spec).toEqual({
    leaseDurationSeconds: 30,
    holderIdentity: "in-012345678901",
  });
  expect([await colourIn(canary, "typed"), await colourIn(prod, "typed")]).toEqual(["30", undefined]);

  await set("prod", "account=7");
  await fleet.reaches("typed", "complete");
  expect((await prod.client.get(Lease, at("typed"))).spec.holderIdentity).toBe("in-7");

  await ok("cluster", "set", "prod", "--unvalue", "seconds");
  await eventually(async () => (await fleet.placement("typed")).clusters.at(-1).state).toBe("failed");
  expect(await colourIn(prod, "typed")).toBe("60");
});

test("a change runs only the placements that use it, and only in that cluster", async () => {
  for (const id of ["canary", "prod"]) await set(id, "a=1", "b=1");
  const patches = [{ clusters: { size: "large" }, target: { kind: "ConfigMap" }, patch: { data: { colour: "big" } } }];
  await placed("uses-a", using("uses-a", "a"));
  await placed("uses-b", using("uses-b", "b"));
  await placed("by-label", { patches });
  await placed("used-a", using("used-a", "a"));
  await placed("used-a", {});
  async function lastRuns() {
    await Promise.all([canary.settle(), prod.settle()]);
    const keys = ["canary", "prod"].flatMap((id) =>
      ["uses-a", "uses-b", "by-label", "used-a"].map((name) => [id, name]),
    );
    const why = ([id, name]) => fleet.worker.admin("GET", `/v1/clusters/${id}/why?kind=Placement&name=${name}`);
    return Promise.all(keys.map(async (key) => [key.join("/"), JSON.stringify((await why(key)).keys[0].runs)]));
  }
  async function runsAfter(change, name, colour) {
    const before = new Map(await lastRuns());
    await ok("cluster", "set", "prod", ...change);
    await eventually(() => colourIn(prod, name)).toBe(colour);
    return (await lastRuns()).flatMap(([key, runs]) => (runs === before.get(key) ? [] : key));
  }
  expect(await runsAfter(["--value", "a=2", "--value", "unused=1"], "uses-a", "2")).toEqual(["prod/uses-a"]);
  expect(await runsAfter(["--label", "size=large", "--label", "unused=x"], "by-label", "big")).toEqual([
    "prod/by-label",
  ]);
  expect(await runsAfter(["--value", "a=3"], "uses-a", "3")).toEqual(["prod/uses-a"]);
});

test("a cluster follows the values of the revision that it has, and after an undo has today's", async () => {
  await set("prod", "old=1", "new=x");
  await set("canary", "old=1", "new=x");
  await placed("behind", using("behind", "old"));
  const rollout = { waves: [{ matchLabels: { ring: "canary" } }, { approval: true }] };
  await placed("behind", { ...using("behind", "new"), rollout }, "approval");
  await set("prod", "old=2");
  await eventually(() => colourIn(prod, "behind")).toBe("2");
  await set("canary", "old=3");
  await ok("placement", "undo", "behind", "--wait");
  expect(await colourIn(canary, "behind")).toBe("3");
});

test("a value that renames an object deletes nothing, and a revision that drops the object does", async () => {
  const names = async () =>
    (await prod.client.list(ConfigMap, { namespace: "default" }))
      .map(({ metadata }) => metadata.name)
      .filter((name) => name.startsWith("team-"));
  await set("prod", "team=a");
  await placed("renamed", { ...ONLY_PROD, substitute: true, objects: [map("team-${cluster.values.team}")] });
  await set("prod", "team=b");
  await eventually(names).toContain("team-b");
  await prod.settle();
  expect(await names()).toEqual(["team-a", "team-b"]);
  await placed("renamed", { ...ONLY_PROD, substitute: true });
  await eventually(names).toEqual(["team-a"]);
});

test("a dry run shows what the values make of a change, and which cluster lacks one", async () => {
  onTestFinished(() => remove("previewed"));
  await set("prod", "shade=teal");
  await placed("previewed", {});
  const { stdout } = await commandLine(fleet.worker).run(
    ...(await applying("previewed", using("previewed", "shade"))),
    "--dry-run",
  );
  expect(stdout).toContain('"teal"');
  expect(stdout).toContain("needs the value shade, which canary lacks");
});

test("values are given at enrolment or in a fleet file, shown, audited and bounded", async () => {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-values-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  async function apply(text) {
    await writeFile(join(directory, "fleet.yaml"), `clusters: [${text}]`);
    return ok("cluster", "apply", "-f", join(directory, "fleet.yaml"));
  }
  await ok("cluster", "add", "spare", "--value", 'zones=["a","b"]', "--value", "arn=arn:aws:iam::1:role/x");
  await apply("{ id: spare, labels: { env: dev } }, { id: filed, values: { size: 2 } }");
  await ok("cluster", "rotate", "spare");
  expect(await valuesOf("spare")).toEqual({ zones: ["a", "b"], arn: "arn:aws:iam::1:role/x" });
  expect(await valuesOf("filed")).toEqual({ size: 2 });
  expect(await apply("{ id: spare, values: { zones: [a] } }")).toContain('"values":{"zones":["a"],"arn":null}');
  expect(await set("spare", "on=true")).toContain('Values:    zones=["a"]\n           on=true');
  expect(await ok("audit")).toContain('values:zones=["a"] values:arn-');

  await set("spare", `first=${"x".repeat(20_000)}`);
  expect(await exits(1, "cluster", "set", "spare", "--value", `second=${"x".repeat(20_000)}`)).toContain("32768");
  await expect(fleet.worker.admin("PATCH", "/v1/clusters/spare", { values: { id: 2 ** 60 } })).rejects.toThrow(
    "quotes",
  );

  const { token } = await json("token", "add", "limited", "--allow", "configure", "--cluster", "spare");
  const limited = commandLine(fleet.worker, { OUTRIGGER_ADMIN_TOKEN: token });
  expect(await limited.exits(1, "cluster", "set", "spare", "--value", "on=false")).toContain("covers the whole fleet");
});
