// The innermost cause of an object's ill health, which only its Pods or its Events show.
import { isApiError } from "../../kube/errors.ts";
import { lastAppliedAt } from "../../kube/health.ts";
import { type ObservedPod, type Trouble, troubleOf } from "../../kube/health-pods.ts";
import type { Condition } from "../../kube/health-verdict.ts";
import { resource } from "../../kube/kind.ts";
import { type KubeObject, own } from "../../kube/object.ts";
import { type LabelSelector, requirementsOf } from "../../kube/selector.ts";
import { unlessRefused } from "./results.ts";
import type { SetView } from "./set-view.ts";
import { POD } from "./tasks.ts";
import type { AppliedObject, ApplySetOptions } from "./types.ts";

const MAX_PODS = 500;
/**
 * The ages between which an object's Events are asked for, at doubling intervals. They cannot be watched by label, and
 * a rollout that goes well should not pay for a list of them.
 */
const EVENTS_MS = { from: 10_000, until: 3_600_000 };
const EVENT = resource("", "v1", "Event", "events", true);

const FORBIDDEN = Symbol();
const MAY_NOT_READ =
  "the relay may not read the Pods and Events that say why; the roles from `outrigger cluster join` or `manifests` allow that";

interface Workload extends KubeObject {
  spec?: {
    selector?: LabelSelector;
    replicas?: number;
    podManagementPolicy?: string;
    updateStrategy?: { rollingUpdate?: { partition?: number } };
    ordinals?: { start?: number };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    active?: number;
    desiredNumberScheduled?: number;
    currentNumberScheduled?: number;
    updateRevision?: string;
  };
}

interface ObservedEvent extends KubeObject, Condition {
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { lastObservedTime?: string };
}

/** An object and its trouble. Its Events count from the time `since`. */
interface Suspect extends Trouble {
  object: KubeObject;
  since: number;
}

export interface Explainer {
  view: Pick<SetView, "glance" | "follow">;
  options: Pick<ApplySetOptions, "order">;
}

/** Adds the cause to the message of a workload, a Pod or a claim. One whose container is between crashes is not healthy. */
export async function explain(
  { view, options }: Explainer,
  applied: AppliedObject & { live: KubeObject },
  now = Date.now(),
): Promise<AppliedObject> {
  const { live, health, message } = applied;
  const isFailed = health === "failed";
  const isDue = (since: number): boolean => isFailed || now - since >= EVENTS_MS.from;
  const askAgain = (since: number): number | undefined => (isFailed ? undefined : nextLook(now - since));
  const withCause = (cause: string): string =>
    [cause ? message?.replace(/\.$/, "") : message, cause].filter(Boolean).join(": ");

  const suspect = await unlessRefused(suspectIn(view, live, now).catch(noting));
  if (health === "healthy" && (suspect === FORBIDDEN || suspect?.provenInMs === undefined)) return applied;
  if (!suspect) return applied;
  const since = suspect === FORBIDDEN ? lastAppliedAt(live) : suspect.since;
  const told =
    suspect !== FORBIDDEN && isDue(since) ? await unlessRefused(newestEvent(view, suspect).catch(noting)) : undefined;
  if (suspect === FORBIDDEN || (told === FORBIDDEN && !suspect.text)) {
    if (!options.order) return applied;
    return isDue(since)
      ? { ...applied, message: withCause(MAY_NOT_READ) }
      : { ...applied, recheckAfterMs: askAgain(since) };
  }

  const { object, text, inEvent, provenInMs } = suspect;
  // A Pod's own message is the text of its trouble.
  const cause = [object === live && text === message ? "" : text, told !== FORBIDDEN && told]
    .filter(Boolean)
    .join(": ");
  const said = withCause(cause && object !== live ? `Pod ${object.metadata.name}: ${cause}` : cause);
  return {
    ...applied,
    health: isFailed ? "failed" : "progressing",
    message: object !== live && isLeftBehind(live, object) ? `${said}. ${deletionAdvice(object)}` : said,
    recheckAfterMs: provenInMs ?? (inEvent && told !== FORBIDDEN ? askAgain(since) : undefined),
  };
}

function noting(error: unknown): typeof FORBIDDEN {
  if (isApiError(error, "Forbidden")) return FORBIDDEN;
  throw error;
}

function nextLook(ageMs: number): number | undefined {
  if (ageMs < EVENTS_MS.from) return EVENTS_MS.from - ageMs;
  return ageMs < EVENTS_MS.until ? ageMs : undefined;
}

async function suspectIn(view: Explainer["view"], live: Workload, now: number): Promise<Suspect | undefined> {
  const { kind, metadata, spec, status } = live;
  if (kind === "Pod") return suspectAmong([live], now);
  if (kind === "PersistentVolumeClaim") return itself(live, ["ProvisioningFailed", "FailedBinding"]);
  const labels = requirementsOf(spec?.selector);
  if (labels.length === 0 || (status?.replicas ?? status?.desiredNumberScheduled ?? 0) > MAX_PODS) return undefined;
  const pick = (pods: KubeObject[]): Suspect | undefined =>
    suspectAmong(
      pods.filter((pod) => !pod.metadata.deletionTimestamp && belongsTo(live, pod)),
      now,
    );
  const found = await view.follow(POD, { namespace: metadata.namespace, labels }, pick);
  return found ?? (lacksPods(live) ? itself(live, ["FailedCreate"]) : undefined);
}

function itself(object: KubeObject, reasons: string[]): Suspect {
  return {
    object,
    since: lastAppliedAt(object),
    // Each try names another Pod.
    inEvent: ({ reason = "", message = "" }) =>
      reasons.includes(reason) ? `${reason}: ${message.replace(/^.*?pods "[^"]*" is /, "its Pod is ")}` : undefined,
  };
}

/** Of a claim that has no provisioner, only an Event or its class shows whether it waits or will never be bound. */
export async function cannotBeProvisioned(view: Explainer["view"], claim: KubeObject): Promise<boolean> {
  return (await unlessRefused(newestEvent(view, itself(claim, ["ProvisioningFailed"])))) !== undefined;
}

/** A chart's Jobs often give their Pods the labels that its Deployment selects. */
function belongsTo({ kind }: KubeObject, { metadata }: KubeObject): boolean {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return !owner || owner.kind === (kind === "Deployment" ? "ReplicaSet" : kind);
}

/** The newest Pods are those of the revision that is being judged. One that has only just been made comes last. */
function suspectAmong(pods: KubeObject[], now: number): Suspect | undefined {
  const suspects = pods.flatMap((object) => {
    const trouble = troubleOf(object as ObservedPod, now);
    return trouble ? { ...trouble, object, since: Date.parse(object.metadata.creationTimestamp ?? "") } : [];
  });
  suspects.sort((a, b) => b.since - a.since);
  return (
    suspects.find(({ provenInMs }) => provenInMs !== undefined) ??
    suspects.find(({ text, since }) => text || now - since >= EVENTS_MS.from) ??
    suspects[0]
  );
}

/** A Deployment and a ReplicaSet say in a condition that their Pods are refused. The other kinds say so in Events. */
function lacksPods({ kind, spec, status }: Workload): boolean {
  if (kind === "StatefulSet") return (status?.replicas ?? 0) < (spec?.replicas ?? 1);
  if (kind === "DaemonSet") return (status?.currentNumberScheduled ?? 0) < (status?.desiredNumberScheduled ?? 0);
  return kind === "Job" && !status?.active;
}

async function newestEvent(view: Explainer["view"], { object, since, inEvent }: Suspect): Promise<string | undefined> {
  if (!inEvent) return undefined;
  const { namespace, uid = "" } = object.metadata;
  const timeOf = ({ series, lastTimestamp, eventTime }: ObservedEvent): number =>
    Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? "");
  return view.glance(EVENT, { namespace, fields: [{ path: "involvedObject.uid", value: uid }] }, (events) =>
    (events as ObservedEvent[])
      .filter((event) => timeOf(event) >= since)
      .sort((a, b) => timeOf(b) - timeOf(a))
      .map(({ reason, message = "" }) => inEvent({ reason, message: message.replace(/^\(combined [^)]*\): /, "") }))
      .find(Boolean),
  );
}

/** A StatefulSet that starts its Pods in order waits for ever for one that is not ready, whatever its spec has become. */
function isLeftBehind({ kind, metadata, spec, status }: Workload, pod: KubeObject): boolean {
  const isSeen = status?.observedGeneration === metadata.generation;
  if (kind !== "StatefulSet" || !isSeen || spec?.podManagementPolicy === "Parallel") return false;
  const place = Number(pod.metadata.name.split("-").at(-1)) - (spec?.ordinals?.start ?? 0);
  const isOutdated = own(pod.metadata.labels, "controller-revision-hash") !== status?.updateRevision;
  return isOutdated && place >= (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
}

function deletionAdvice({ metadata: { namespace, name } }: KubeObject): string {
  return `That Pod has an earlier spec, and a StatefulSet replaces no Pod that is not ready. To go on: kubectl delete pod -n ${namespace} ${name}`;
}
