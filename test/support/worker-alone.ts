import { tmpdir } from "node:os";
import { createSandbox } from "../../src/testing/processes.ts";
import { PATIENT, startWorker } from "../../src/testing/worker.ts";

/** A Worker in workerd, with no control plane and no relay. Stopping it removes its storage. */
export async function workerAlone(entry, { timing, ...options } = {}) {
  const sandbox = createSandbox(tmpdir());
  const stateDirectory = sandbox.directory;
  const starting = startWorker({ entry, stateDirectory, timing: { ...PATIENT, ...timing }, ...options });
  starting.catch(sandbox.close);
  const worker = await starting;
  const { stop } = worker;
  return Object.assign(worker, { stop: () => stop().finally(sandbox.close) });
}
