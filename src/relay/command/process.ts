import { messageOf } from "../../kube/errors.ts";
import { VERSION } from "../../protocol/versions.ts";
import { jsonLog } from "../log.ts";
import { startRelay } from "../relay.ts";
import { type RelayFlags, relayOptionsOf } from "./settings.ts";

/** Runs a relay until a signal ends the process. Wrong settings throw. */
export async function runRelay(flags: RelayFlags): Promise<never> {
  const options = relayOptionsOf(flags, process.env);
  // Set before anything slow: as a container's first process, we get no signal that has no handler.
  const signalled = new Promise<string>((resolve) => {
    let count = 0;
    const onSignal = (signal: string): void => (++count > 1 ? process.exit(1) : resolve(signal));
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  });
  const relay = await startRelay(options);
  const { cluster, namespaces, controllers, readOnly } = options;
  jsonLog("info", "started", { version: VERSION, cluster, port: relay.port, namespaces, controllers, readOnly });
  // Each run and watch has its own fate, so one that slips a rejection must not take the others with it.
  process.on("unhandledRejection", (error) => jsonLog("error", `unexpected: ${messageOf(error)}`));

  jsonLog("info", "stopping", { signal: await signalled });
  await relay.stop();
  jsonLog("info", "stopped");
  await new Promise((flushed) => process.stdout.write("", flushed));
  process.exit(0);
}
