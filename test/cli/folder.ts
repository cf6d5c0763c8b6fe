import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { afterAll } from "vitest";
import { findDefinitions } from "../../src/cli/import/definitions.ts";
import { readFiles } from "../../src/cli/import/read-files.ts";

export const FIXTURE = resolve("test/cli/fixtures/crds.yaml");

export const read = async (...paths) => findDefinitions(await readFiles(paths));

/** A folder that lasts as long as the calling file's tests. `at` and `write` give whole paths. */
export function useFolder() {
  const folder = mkdtempSync(join(tmpdir(), "outrigger-import-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const at = (name) => join(folder, name);
  function write(name, content) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
    return at(name);
  }
  return { at, write };
}
