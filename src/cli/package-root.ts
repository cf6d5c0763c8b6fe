import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

/** The folder of this copy of Outrigger. The built modules lie one level deeper in it than the sources and the bundle. */
export function packageRoot(): string {
  const root = ["../..", "../../.."]
    .map((up) => resolve(import.meta.dirname, up))
    .find((candidate) => existsSync(join(candidate, "bin/outrigger.js")));
  if (!root) throw new Error("this copy of Outrigger is incomplete: install it again");
  return root;
}
