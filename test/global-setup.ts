import { tmpdir } from "node:os";
import { join } from "node:path";
import { findBinaries, WITHOUT_CONTROLLER_MANAGER } from "../src/testing/binaries.ts";

/** Installs the control plane before any test's time limit is running. Each test file then finds it in the cache. */
export async function setup() {
  // Each test file is a process, and many start more. This spares each of them compiling the same modules again.
  process.env.NODE_COMPILE_CACHE ??= join(tmpdir(), `outrigger-compile-cache-${process.getuid()}`);
  const binaries = await findBinaries();
  if (!binaries.controllerManager) console.warn(WITHOUT_CONTROLLER_MANAGER);
}
