import { mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { bundle } from "../../src/testing/bundle.ts";
import { readProject } from "../../src/testing/project.ts";

const directory = await realpath(await mkdtemp(join(tmpdir(), "outrigger-build-")));
afterAll(() => rm(directory, { recursive: true }));
const path = (name) => join(directory, name);

test("wrangler builds without the network, and again only when an input has changed", async () => {
  await writeFile(path("worker.ts"), 'import word from "./word.ts"; export default { word };');
  await writeFile(path("word.ts"), 'export default "first";');
  await writeFile(path("a.txt"), "café");
  // Notes each start of wrangler, and each connection that it tries, which it then prevents.
  await writeFile(
    path("spy.cjs"),
    `const note = (line) => require("node:fs").appendFileSync(${JSON.stringify(path("notes"))}, line + "\\n");
    if (require("node:worker_threads").isMainThread) note("started");
    require("node:net").Socket.prototype.connect = (to) => { note(JSON.stringify(to)); throw new Error("no network"); };`,
  );
  vi.stubEnv("NODE_OPTIONS", `--require=${path("spy.cjs")}`);
  for (const name of Object.keys(process.env).filter((one) => one.startsWith("WRANGLER_"))) vi.stubEnv(name, undefined);
  const build = async () => (await bundle(await readProject(path("worker.ts")))).modules;

  const first = await build();
  expect(first).toMatchObject([{ contents: expect.stringContaining('"first"') }]);
  expect(await build()).toEqual(first);
  expect(await readFile(path("notes"), "utf8")).toBe("started\n");

  await writeFile(path("word.ts"), 'export { default } from "./a.txt";');
  expect((await build())[1]).toMatchObject({ type: "Text", contents: "café" });
  await writeFile(path("a.txt"), "thé");
  expect((await build())[1].contents).toBe("thé");
});
