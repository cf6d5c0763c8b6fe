import { findBinaries, WITHOUT_CONTROLLER_MANAGER } from "../src/testing/binaries.ts";

/** Installs the control plane before any test's time limit is running. Each test file then finds it in the cache. */
export async function setup() {
  const binaries = await findBinaries();
  if (!binaries.controllerManager) console.warn(WITHOUT_CONTROLLER_MANAGER);
}
