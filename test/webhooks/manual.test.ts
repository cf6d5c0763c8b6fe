import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

test("the examples in docs/webhooks.md compile and do what the page says", async () => {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  const blocks = [...(await readFile("docs/webhooks.md", "utf8")).matchAll(/^```ts\n(.*?)^```/gms)];
  const source = blocks
    .map(([, code]) => code)
    .join("\n")
    .replaceAll('"outrigger"', JSON.stringify(resolve("src/index.ts")))
    .replaceAll('"outrigger/kinds"', JSON.stringify(resolve("src/kinds.ts")));
  const configuration = { extends: resolve("tsconfig.base.json"), include: ["examples.mts"] };
  await writeFile(join(directory, "examples.mts"), source);
  await writeFile(join(directory, "tsconfig.json"), JSON.stringify(configuration));
  await symlink(resolve("node_modules"), join(directory, "node_modules"));
  const compiled = await promisify(execFile)("node_modules/.bin/tsc", ["-p", directory]).catch((error) => error);
  expect([compiled.stdout, compiled.code]).toEqual(["", undefined]);

  const { teams, origin, pools } = await import(join(directory, "examples.mts"));
  async function answer(webhook, kind, request) {
    const body = JSON.stringify({ kind, request: { uid: "1", ...request } });
    return JSON.parse(await webhook.review(body, { env: {}, log: { info() {} } })).response;
  }
  const admit = (webhook, labels) =>
    answer(webhook, "AdmissionReview", {
      operation: "CREATE",
      userInfo: { username: "admin" },
      object: { apiVersion: "apps/v1", kind: "Deployment", metadata: { labels }, spec: { replicas: 1 } },
    });
  expect(await admit(teams, {})).toMatchObject({ allowed: false, status: { message: "add a team label" } });
  expect(await admit(teams, { team: "a" })).toMatchObject({ allowed: true, warnings: [expect.any(String)] });
  expect(JSON.parse(atob((await admit(origin)).patch))).toEqual([
    { op: "add", path: "/metadata/annotations", value: { "example.com/created-by": "admin" } },
  ]);
  const pool = { kind: "Pool", metadata: { name: "a" } };
  const objects = [{ ...pool, apiVersion: "example.com/v1", spec: { size: 2 } }];
  const converted = await answer(pools, "ConversionReview", { desiredAPIVersion: "example.com/v2", objects });
  expect(converted.convertedObjects).toEqual([{ ...pool, apiVersion: "example.com/v2", spec: { replicas: 2 } }]);
});
