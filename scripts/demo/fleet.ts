import { dirname } from "node:path";
import { print } from "../../src/cli/output.ts";
import { headline, placedTable, waveBars } from "../../src/placements/command/display.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startFleet, type TestFleet } from "../../src/testing/fleet.ts";
import { waitFor } from "../../src/testing/wait.ts";
import { Banner } from "./banner.ts";

const NAME = "web";
const PROD = { env: "prod" };

/** Three throwaway clusters on one Worker. */
export async function startFleetDemo(port: number | undefined): Promise<TestFleet> {
  await findBinaries({ progress: (line) => print([line]) });
  print(["Starting three control planes, the Worker and their relays…"]);
  const adminToken = process.env.OUTRIGGER_ADMIN_TOKEN;
  return startFleet({
    worker: "scripts/demo/fleet-worker.ts",
    port,
    crds: [Banner],
    vars: adminToken ? { OUTRIGGER_ADMIN_TOKEN: adminToken } : {},
    controlPlane: { controllerManager: false },
    clusters: {
      canary: { labels: { ...PROD, ring: "canary" } },
      "prod-eu": { labels: { ...PROD, region: "eu" } },
      "prod-us": { labels: { ...PROD, region: "us" } },
    },
  });
}

/** Rolls a good revision out in waves, and then one that halts in the canary. Gives the lines that say what to try next. */
export async function showRollouts(fleet: TestFleet): Promise<string[]> {
  async function roll(title: string, port: number, end: "complete" | "halted"): Promise<void> {
    print(["", title]);
    const metadata = { name: NAME };
    await fleet.place(NAME, {
      clusters: PROD,
      namespace: "default",
      rollout: {
        waves: [{ name: "canary", matchLabels: { ring: "canary" } }, { name: "rest" }],
        maxConcurrent: 1,
        soak: "2s",
      },
      substitute: true,
      objects: [
        // biome-ignore lint/suspicious/noTemplateCurlyInString: a placement's variable
        { apiVersion: Banner.apiVersion, kind: Banner.kind, metadata, spec: { text: "Hello from ${cluster.id}" } },
        { apiVersion: "v1", kind: "Service", metadata, spec: { selector: { app: NAME }, ports: [{ port }] } },
      ],
    });
    let shown = "";
    const last = await waitFor(`the rollout to be ${end}`, async () => {
      const status = await fleet.placement(NAME);
      const lines = status ? [headline(status), ...waveBars(status)] : [];
      if (lines.join() !== shown) print(lines);
      shown = lines.join();
      return status?.phase === end ? status : undefined;
    });
    print(["", ...placedTable(last, last.clusters)]);
  }
  await roll("Revision 1 goes to the canary, soaks there, and then goes to one cluster at a time:", 80, "complete");
  await roll("Revision 2 has a port that no Service can have:", 80_000, "halted");

  const kubectl = dirname((await findBinaries({})).kubectl);
  return [
    "",
    "The other clusters still have revision 1. Try `sh scripts/run.sh bin/outrigger.js placement undo web --wait`.",
    ...Object.entries(fleet.clusters).map(
      ([id, { controlPlane }]) => `# ${id}: --kubeconfig ${controlPlane.kubeconfig}`,
    ),
    `export KUBECONFIG=${fleet.clusters.canary?.controlPlane.kubeconfig}`,
    `export PATH=${kubectl}:$PATH`,
    `export OUTRIGGER_URL=${fleet.worker.url}`,
    ...(process.env.OUTRIGGER_ADMIN_TOKEN ? [] : [`export OUTRIGGER_ADMIN_TOKEN=${fleet.worker.adminToken}`]),
    `ready: the rollout is at ${fleet.worker.url}/#page=placements&placement=${NAME}. Ctrl-C stops it.`,
  ];
}
