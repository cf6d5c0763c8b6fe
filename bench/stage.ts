import { setTimeout as sleep } from "node:timers/promises";
import type { ApiServer } from "../src/apiserver/api-server.ts";
import type { ControlPlane } from "../src/testing/control-plane.ts";
import { createSandbox } from "../src/testing/processes.ts";
import type { Options } from "./options.ts";
import type { Peer } from "./peers/build.ts";
import { createPopulation, type Population } from "./population.ts";
import { findChild, type Pids } from "./processes/children.ts";
import { post, type Workload } from "./workloads.ts";

/** What all figures share. */
export interface Rig {
  options: Options;
  controlPlane: ControlPlane;
  api: ApiServer;
  /** The API server, etcd and the load generator. */
  pids: Pids;
  relayProgram: string;
  peers: { "controller-runtime": Peer; kopf: Peer };
  progress(line: string): void;
}

/** The rig, and all that one figure starts on it. */
export interface Stage extends Rig {
  /** Runs last first, when the figure is over. */
  defer(cleanUp: () => unknown): void;
  /** Makes a namespace, whose name also serves as a cluster's id. */
  namespace(): Promise<string>;
  populate(workload: Workload, namespaces: readonly string[], each: number): Promise<Population>;
  /** Starts a program. `onExit` hears of it if it ends by itself. */
  spawn(command: string, args: string[], env: NodeJS.ProcessEnv, onExit: (error: Error) => void): number;
}

const STOP_MS = 2000;
let namespaces = 0;

export async function onStage<T>(rig: Rig, play: (stage: Stage) => Promise<T>): Promise<T> {
  const over = new AbortController();
  const cleanUps: (() => unknown)[] = [];
  const defer = (cleanUp: () => unknown): void => void cleanUps.push(cleanUp);
  try {
    return await play({
      ...rig,
      defer,
      async namespace() {
        const name = `bench-${String(++namespaces).padStart(4, "0")}`;
        await post(rig.api, "/api/v1/namespaces", { metadata: { name } });
        // A Pod needs this, and no controller manager is running to make it.
        await post(rig.api, `/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: "default" } });
        return name;
      },
      populate: (workload, names, each) => createPopulation(rig.api, workload, names, each, over.signal),
      spawn(command, args, env, onExit) {
        // A sandbox each, for a log each.
        const sandbox = createSandbox(rig.controlPlane.directory);
        defer(sandbox.close);
        const child = sandbox.spawn(command, args, { ...process.env, ...env });
        // A relay that is killed makes the hub keep the next one waiting, which would count against that one.
        defer(() => {
          child.signal("SIGTERM");
          return Promise.race([child.exited, sleep(STOP_MS, undefined, { ref: false })]);
        });
        void child.exited.then(() => over.signal.aborted || onExit(new Error(`${command} ended:\n${child.output()}`)));
        return findChild(args.join(" "));
      },
    });
  } finally {
    over.abort();
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}
