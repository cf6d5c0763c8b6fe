import { createRequire } from "node:module";

/** The script of the `wrangler` command. The package is a peer dependency, so this is the project's own copy. */
export const WRANGLER: string = createRequire(import.meta.url).resolve("wrangler");

// wrangler pins exact versions of these two. Taking its copies installs workerd once, in the version that it expects.
const fromWrangler = createRequire(WRANGLER);

export function loadEsbuild(): typeof import("esbuild") {
  return fromWrangler("esbuild");
}

export function loadMiniflare(): typeof import("miniflare") {
  return fromWrangler("miniflare");
}
