import pMap from "p-map";
import { formatKey } from "../../../kube/object.ts";
import type { Queued, Steered } from "../../../protocol/admin/views.ts";
import type { PauseRecord } from "../../../protocol/cluster.ts";
import type { Pause } from "../../../protocol/manifest.ts";
import { formatPause } from "../../../protocol/pauses.ts";
import type { Key } from "../../../protocol/run.ts";
import { clusterPath, type Send } from "./api.ts";
import { countOf, formatNames } from "./format.ts";
import { useFrame } from "./frame.ts";

const AT_ONCE = 16;

interface Target {
  clusters: readonly string[];
  scope: Pause;
  /** The one pause to end, whoever set it. Without this, a resume ends only the user's own. */
  only?: Pick<PauseRecord, "by" | "reason">;
}

function nameOf({ clusters, scope }: Target): string {
  const part = scope.name ? formatKey({ namespace: scope.namespace, name: scope.name }) : scope.controller;
  if (clusters.length === 1) return part ?? `cluster ${clusters[0]}`;
  return (part ? `${part} in ` : "") + countOf(clusters.length, "cluster");
}

/** Pauses or resumes in each cluster, and gives what to tell the user. One that fails stops no other. */
async function steer(send: Send, verb: "pause" | "resume", target: Target, answers: object = {}): Promise<string> {
  const { controller, namespace, name } = target.scope;
  const body = { controller, namespace, name, only: target.only, ...answers };
  const failures: string[] = [];
  const results = await pMap(
    target.clusters,
    (id) =>
      send<Steered>("POST", clusterPath(id, verb), body).catch(
        (error: Error) => void failures.push(`${id}: ${error.message}`),
      ),
    { concurrency: AT_ONCE },
  );
  if (failures.length > 0) {
    const share = results.length > 1 ? `it worked in ${results.length - failures.length} of ${results.length}. ` : "";
    throw new Error(share + failures.slice(0, 3).join("; ") + (failures.length > 3 ? "; and more" : ""));
  }
  const held = results.find((result) => result?.stillHeldBy);
  if (!held?.stillHeldBy) return `${verb === "pause" ? "Paused" : "Resumed"} ${nameOf(target)}`;
  return `That pause has ended, but nothing runs yet: ${formatPause(held.stillHeldBy)} is paused too in ${held.id}`;
}

/** One button for both, so that it keeps the keyboard's focus when it changes. */
export function PauseButton({ paused, ...target }: Target & { paused: boolean }) {
  const { may, confirm } = useFrame();
  if (!may("pause") || target.clusters.length === 0) return null;
  const verb = paused ? "Resume" : "Pause";
  const title = `${verb} ${nameOf(target)}`;
  const click = (): void =>
    confirm({
      title: `${title}?`,
      consequence: `In ${formatNames(target.clusters)}, ${
        paused
          ? "whatever changed during the pause runs now."
          : "runs in progress finish, and no more start. Changes are kept, and deletions wait."
      }`,
      verb,
      timed: !paused,
      run: (send, answers) => steer(send, paused ? "resume" : "pause", target, answers),
    });
  return (
    <button type="button" aria-label={title} onClick={click}>
      {paused || target.scope.controller
        ? verb
        : `${verb} ${target.clusters.length === 1 ? "cluster" : nameOf(target)}`}
    </button>
  );
}

export function ReconcileButton({ cluster, target }: { cluster: string; target: Key }) {
  const { may, change } = useFrame();
  if (!may("reconcile")) return null;
  const { controller, namespace, name } = target;
  async function queue(send: Send): Promise<string> {
    const { paused } = await send<Queued>("POST", clusterPath(cluster, "reconcile"), { controller, namespace, name });
    return `Queued ${formatKey(target)}${paused ? ", to run once it is resumed" : ""}`;
  }
  return (
    <button type="button" aria-label={`Reconcile ${formatKey(target)}`} onClick={() => change("reconcile", queue)}>
      Reconcile
    </button>
  );
}
