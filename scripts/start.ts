import { resolve } from "node:path";
import { Command, Option } from "commander";
import { print } from "../src/cli/output.ts";
import { port } from "../src/cli/project/commands.ts";
import { startLocal, stopOnSignal } from "../src/cli/project/local.ts";
import { messageOf } from "../src/kube/errors.ts";
import { type Demo, startDemo } from "./demo/demo.ts";

// npm runs this from the repository's root, but paths are the user's.
const path = (text: string): string => resolve(process.env.INIT_CWD ?? ".", text);

const flags = new Command("npm start --")
  .description("Runs the Worker with all five controllers, and a relay, on this machine.")
  .option(
    "--kubeconfig <file>",
    "manage this cluster, and install nothing (default: a throwaway one, with samples)",
    path,
  )
  .option("--context <name>", "a context of the kubeconfig (default: its current one)")
  .option("--port <number>", "the Worker's port on 127.0.0.1 (default: a free one)", port)
  .option("--state <directory>", "keep the Worker's storage here, across restarts", path)
  .addOption(
    new Option("--fleet", "start three throwaway clusters, and show a placement's rollout across them").conflicts([
      "kubeconfig",
      "context",
      "state",
    ]),
  )
  .parse()
  .opts<{ kubeconfig?: string; context?: string; port?: number; state?: string; fleet?: boolean }>();

const started: { stop(): Promise<void> }[] = [];
async function stop(): Promise<void> {
  for (const part of started.splice(0).reverse()) await part.stop();
}

async function startOneCluster(): Promise<void> {
  let demo: Demo | undefined;
  if (flags.kubeconfig === undefined) {
    demo = await startDemo();
    started.push(demo);
  }
  const kubeconfig = flags.kubeconfig ?? demo?.kubeconfig ?? "";
  const local = await startLocal({ ...flags, entry: "worker.ts", kubeconfig, origins: demo?.origins });
  started.push(local);
  stopOnSignal(stop);
  await local.ready();
  await demo?.showSamples();

  const { url, adminToken } = local.worker;
  print([
    "",
    ...(demo ? [`export KUBECONFIG=${kubeconfig}`] : []),
    ...(demo?.kubectlDirectory ? [`export PATH=${demo.kubectlDirectory}:$PATH`] : []),
    `export OUTRIGGER_URL=${url}`,
    ...(process.env.OUTRIGGER_ADMIN_TOKEN ? [] : [`export OUTRIGGER_ADMIN_TOKEN=${adminToken}`]),
    `ready: the dashboard is at ${url}/ and metrics at http://127.0.0.1:${local.relay.port}/metrics. Ctrl-C stops it.`,
  ]);
}

async function startThreeClusters(): Promise<void> {
  // Loaded only here, so that the usual start stays as quick as it is.
  const { showRollouts, startFleetDemo } = await import("./demo/fleet.ts");
  const fleet = await startFleetDemo(flags.port);
  started.push(fleet);
  stopOnSignal(stop);
  print(await showRollouts(fleet));
}

try {
  stopOnSignal(stop);
  await (flags.fleet ? startThreeClusters() : startOneCluster());
} catch (error) {
  print([`Cannot start: ${messageOf(error)}`], process.stderr);
  await stop();
  process.exit(1);
}
