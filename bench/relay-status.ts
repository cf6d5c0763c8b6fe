import { setTimeout as sleep } from "node:timers/promises";
import type { ControllerStatus, RelayStatus } from "../src/protocol/reports.ts";
import { waitFor } from "../src/testing/wait.ts";
import type { Deployment } from "./deployment.ts";

/** Waits until the status of each of a cluster's controllers is as `holds` wants it. */
export async function untilStatus(
  { admin }: Deployment,
  cluster: string,
  what: string,
  holds: (controller: ControllerStatus) => boolean,
): Promise<void> {
  await waitFor(what, async () => {
    await sleep(100);
    const { status } = await admin<{ status?: RelayStatus }>("GET", `/v1/clusters/${cluster}/status`);
    return status?.controllers.every(holds);
  });
}
