// Hosts many relays in one process. Each message from the parent lists more to start, and is answered once they run.
import { startRelay } from "../../src/relay/relay.ts";

export interface HostedRelay {
  workerUrl: string;
  kubeconfig: string;
  /** Also the one namespace that it serves. */
  cluster: string;
  credential: string;
}

process.on("message", async (relays: HostedRelay[]) => {
  for (const { credential, ...relay } of relays) {
    await startRelay({
      ...relay,
      credential: () => credential,
      namespaces: [relay.cluster],
      acceptPlacementsFrom: ["admin"],
      log: (level, message) => level === "error" && console.error(`${relay.cluster}: ${message}`),
    });
  }
  process.send?.("started");
});
process.on("disconnect", () => process.exit());
process.send?.("ready");
