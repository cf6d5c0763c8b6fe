// Makes the one file that the relay's image holds. Usage: node scripts/bundle-relay.ts [dist/relay.mjs]
import { fileURLToPath } from "node:url";
import { type BuildOptions, build, type Metafile, type Plugin } from "esbuild";

export { NODE_FLAGS } from "../src/relay/node-flags.ts";

/**
 * Indexes that pull in much that the relay never calls, and what stands in for each. Node keeps a program's source
 * in memory, so this counts twice. Importing a name that is left out here fails the build.
 */
const TRIMMED = [
  {
    from: /[\\/]zod[\\/]/,
    path: /\/locales\/index\.js$/,
    contents: `export { default as en } from "../locales/en.js";`,
  },
  {
    from: /./,
    path: /^undici$/,
    contents: `
      import Dispatcher from "undici/lib/dispatcher/dispatcher.js";
      import request from "undici/lib/api/api-request.js";
      import connect from "undici/lib/api/api-connect.js";
      Object.assign(Dispatcher.prototype, { request, connect });
      export { default as Agent } from "undici/lib/dispatcher/agent.js";
      export { default as ProxyAgent } from "undici/lib/dispatcher/proxy-agent.js";`,
  },
];

const trim: Plugin = {
  name: "trim",
  setup(bundler) {
    for (const [i, { from, path, contents }] of TRIMMED.entries()) {
      const namespace = `trimmed-${i}`;
      bundler.onResolve({ filter: path }, ({ importer, resolveDir }) =>
        from.test(importer) ? { path: "index", namespace, pluginData: resolveDir } : undefined,
      );
      bundler.onLoad({ filter: /^/, namespace }, ({ pluginData }) => ({ contents, resolveDir: pluginData }));
    }
  },
};

/** The banner gives `require` to the CommonJS packages in a bundle. */
export const FOR_NODE = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node22",
  logLevel: "warning",
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
} satisfies BuildOptions;

export async function bundleRelay(outFile: string): Promise<Metafile> {
  const { metafile } = await build({
    ...FOR_NODE,
    entryPoints: [fileURLToPath(new URL("../src/relay/main.ts", import.meta.url))],
    outfile: outFile,
    minify: true,
    metafile: true,
    plugins: [trim],
  });
  return metafile;
}

if (import.meta.main) await bundleRelay(process.argv[2] ?? "dist/relay.mjs");
