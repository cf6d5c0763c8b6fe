import { globSync, readFileSync } from "node:fs";
import { build } from "esbuild";
import { expect, test } from "vitest";

const bindings = [...readFileSync("wrangler.toml", "utf8").matchAll(/name = "(\w+)"\nclass_name = "(\w+)"/g)];

/** The classes whose bindings appear in the code that this class can reach, or in what its context exports. */
async function calleesOf(className) {
  const file = className.replace(/\B[A-Z]/g, "-$&").toLowerCase();
  const [path] = globSync(`durable-objects/*/${file}.ts`);
  const { outputFiles } = await build({
    stdin: { contents: `export { ${className} } from "./${path}";`, resolveDir: "." },
    external: ["cloudflare:*"],
    packages: "external",
    format: "esm",
    bundle: true,
    write: false,
  });
  const reaches = ([, binding, callee]) =>
    new RegExp(`\\.(${binding}|exports\\.${callee})\\b`).test(outputFiles[0].text);
  return bindings.filter(reaches).map(([, , callee]) => callee);
}

test("rule 5: each Durable Object calls only those below it, so calls never cycle", async () => {
  const graph = await Promise.all(bindings.map(async ([, , className]) => [className, await calleesOf(className)]));
  expect(Object.fromEntries(graph)).toEqual({
    Reconciler: ["ClusterHub", "Fleet", "Placement"],
    Fleet: ["ClusterHub", "Placement"],
    Placement: ["ClusterHub"],
    ClusterHub: [],
  });
});
