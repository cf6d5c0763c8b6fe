import { type Bindings, fleetOf, hubOf } from "../../../durable-objects/bindings.ts";
import type { Listed } from "../../../durable-objects/fleet/fleet.ts";
import { withDeadline } from "../../common/deadline.ts";
import { messageOf } from "../../kube/errors.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { ClusterId, type ClusterRecord, type RelayView } from "../../protocol/cluster.ts";
import { type FinalizerUse, finalizerUses, sameUse } from "../../protocol/finalizer-use.ts";
import { decodeFrame, linesOf } from "../../protocol/frames.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import { REPORTS, type Report, Reported } from "../../protocol/reports.ts";
import { timingOf } from "../../protocol/timing.ts";
import type { Question } from "../../protocol/tunnel.ts";
import { mismatchOf, OWN_VERSIONS } from "../../protocol/versions.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { refuse } from "../http.ts";

const UPDATE_TRIES = 10;

const FAILURES = {
  away: "no relay is connected",
  busy: "the cluster's hub is overloaded",
  unanswered: "the relay did not answer in time",
  removed: "the cluster has been removed",
};

/** A cluster's view, or `undefined` if its enrolment or its removal is under way. */
export async function viewOf(env: Bindings, registry: Registry, listed: Listed): Promise<ClusterView | undefined> {
  const described = await hubOf(env, listed).describe();
  if (!described) return undefined;
  const { record, relays, awaySince, turnedAway } = described;
  const inUse = listed.finalizers.length > 0 ? finalizersInUse(registry.manifest(env, record)) : [];
  const retired = listed.finalizers.filter((use) => !inUse.some((other) => sameUse(use, other)));
  const connection = connectionOf(env, record, relays);
  const silentSince = connection === "silent" ? relays.find(({ active }) => active)?.heardAt : undefined;
  return { ...record, connection, awaySince: awaySince ?? silentSince, relays, turnedAway, retired };
}

/** In a dry run a controller neither adds nor releases any. */
export function finalizersInUse({ controllers }: Manifest): FinalizerUse[] {
  return finalizerUses(controllers.filter(({ dryRun }) => !dryRun));
}

function connectionOf(env: Bindings, { uid }: ClusterRecord, relays: RelayView[]): ClusterView["connection"] {
  const active = relays.find((relay) => relay.active);
  if (active) return Date.now() - active.heardAt < timingOf(env).silence ? "connected" : "silent";
  return uid === undefined ? "new" : "away";
}

/** The list is asked first, because touching a hub before enrolment would place it without its location hint. */
async function findListed(env: Bindings, id: string): Promise<Listed | undefined> {
  return ClusterId.safeParse(id).success ? fleetOf(env).find(id) : undefined;
}

export async function findClusterRecord(env: Bindings, id: string): Promise<ClusterRecord | undefined> {
  return (await findListed(env, id)) && (await hubOf(env, { id }).describe())?.record;
}

export async function findCluster(env: Bindings, registry: Registry, id: string): Promise<ClusterView> {
  const listed = await findListed(env, id);
  return (listed && (await viewOf(env, registry, listed))) ?? refuse(404, `cluster ${id} is not enrolled`);
}

/** Changes a cluster's record. `change` runs again if somebody else got there first. */
export async function updateCluster(
  env: Bindings,
  registry: Registry,
  id: string,
  change: (cluster: ClusterView) => Partial<ClusterRecord>,
): Promise<ClusterView> {
  for (let tries = 1; tries <= UPDATE_TRIES; tries++) {
    const cluster = await findCluster(env, registry, id);
    const stored = await hubOf(env, cluster).put({ ...cluster, ...change(cluster) }, cluster.revision);
    if (stored) return findCluster(env, registry, id);
    await scheduler.wait(Math.random() * 20 * tries);
  }
  refuse(409, `others keep changing cluster ${id}; try again`);
}

export type Asked<T> = { report: T; failure?: undefined } | { report?: undefined; failure: string };

/** Puts a question to a cluster's active relay. One that is known to be gone or silent costs no wait. Never rejects. */
export async function tryAsking<Q extends Question>(
  env: Bindings,
  cluster: Pick<ClusterView, "id" | "connection" | "turnedAway">,
  question: Q,
  timeoutMs: number = timingOf(env).glance,
): Promise<Asked<Report<Q["about"]>>> {
  const mismatch = cluster.turnedAway && mismatchOf("relay", cluster.turnedAway, OWN_VERSIONS);
  if (mismatch) return { failure: mismatch.message };
  if (cluster.connection === "silent") return { failure: "the relay has stopped sending heartbeats" };
  if (cluster.connection !== "connected") return { failure: FAILURES.away };
  try {
    const passed = await fromHub(timeoutMs + 500, hubOf(env, cluster).ask(question, timeoutMs));
    if ("failure" in passed) return { failure: FAILURES[passed.failure] };
    const { report, error } = decodeFrame(Reported, linesOf(passed.text)[0] ?? "").head;
    if (error !== undefined) return { failure: error };
    const parsed = REPORTS[question.about].safeParse(report);
    if (parsed.success) return { report: parsed.data as Report<Q["about"]> };
    return { failure: "the relay's answer is malformed" };
  } catch (error) {
    return { failure: messageOf(error) };
  }
}

/** As `tryAsking`, but a failure ends the request. */
export async function ask<Q extends Question>(
  env: Bindings,
  cluster: ClusterView,
  question: Q,
  timeoutMs = 10_000,
): Promise<Report<Q["about"]>> {
  const asked = await tryAsking(env, cluster, question, timeoutMs);
  return asked.failure === undefined ? asked.report : refuse(503, `cannot ask ${cluster.id}: ${asked.failure}`);
}

/** A flooded hub queues calls before its own timeout starts, so the caller needs one too. */
export function fromHub<T extends Promise<unknown>>(timeoutMs: number, answer: T): Promise<Awaited<T>> {
  return withDeadline(answer, timeoutMs, "the cluster's hub");
}
