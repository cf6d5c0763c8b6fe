/**
 * What keeps a Pod from working. One fault gets one text, however the kubelet's retries word it, since each new text
 * is stored. What a container, a probe or a lifecycle handler wrote could be secret, and is left out.
 */
import {
  type Condition,
  condition,
  describe,
  failed,
  HEALTHY,
  type HealthVerdict,
  progressing,
} from "./health-verdict.ts";
import { type KubeObject, valuesAt } from "./object.ts";

interface ContainerState {
  waiting?: Condition;
  running?: { startedAt?: string };
  terminated?: Condition & { exitCode?: number; startedAt?: string; finishedAt?: string };
}

interface ContainerStatus {
  name: string;
  image?: string;
  ready?: boolean;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface ObservedPod extends KubeObject {
  spec?: { restartPolicy?: string };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    conditions?: Condition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

export interface Trouble {
  /** Unset if the status shows only that nothing has started. */
  text?: string | undefined;
  /** Set if Events may tell more. Gives what one of them adds. */
  inEvent?: ((event: Condition) => string | undefined) | undefined;
  /** Set for a container that is ready between crashes: how long it has yet to run before that is believed. */
  provenInMs?: number | undefined;
}

export const CRASHING = "keeps crashing";
export const EXITED = "exited with";

/** A container that crashed within `quickMs` of its start must then run for twice as long as it did, plus `marginMs`. */
const PROOF = { quickMs: 60_000, marginMs: 10_000 };

const CREATING = ["ContainerCreating", "PodInitializing"];
const PULLING = ["ErrImagePull", "ImagePullBackOff"];
const SETUP_FAILURES = ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"];
/** What differs between the reports of one failed pull, or only repeats the image's name. */
const PULL_NOISE =
  /(Back-off pulling image|failed to (pull( and unpack)? image|resolve reference)) "[^"]*"(: |$)|ErrImagePull: |rpc error: code = \w+ desc = |\S+:\d+->/gi;
/** The kubelet's and the runtime's own words, among which a program's output or a variable's value may stand. */
const PROBE_FAILURE = /HTTP probe failed with statuscode: \d{3}|connection refused|deadline exceeded|timed out/;
const START_FAILURE = /executable file not found|no such file or directory|permission denied|exec format error/;
const MISSING_SOURCE = /^((secret|configmap) "[^"]*" not found$|couldn't find key )/;

export function podHealth(pod: ObservedPod): HealthVerdict {
  const { phase = "Pending" } = pod.status ?? {};
  if (phase === "Succeeded" || (phase === "Running" && condition(pod, "Ready", "True"))) return HEALTHY;
  const text = troubleOf(pod)?.text;
  const isCrashing = containersOf(pod).some(({ state }) => state?.waiting?.reason === "CrashLoopBackOff");
  if (phase === "Failed" || isCrashing) return failed(text ?? "the Pod has failed");
  return progressing(text ?? `it is ${phase}, and not ready`);
}

/** Init containers come first, except in a Pod that has failed, whose sidecars were merely stopped. */
export function containersOf({ status }: Pick<ObservedPod, "status">): ContainerStatus[] {
  const { initContainerStatuses: first = [], containerStatuses: main = [] } = status ?? {};
  return status?.phase === "Failed" ? [...main, ...first] : [...first, ...main];
}

/** Without `now`, a container that is ready is believed. */
export function troubleOf(pod: ObservedPod, now?: number): Trouble | undefined {
  const { status = {} } = pod;
  if (status.phase === "Succeeded") return undefined;
  // Such as an eviction, which is why the containers have exited.
  if (status.reason) return { text: describe(status) };
  const containers = containersOf(pod);
  for (const container of containers) {
    const trouble = obstacleTo(pod, container) ?? crashOf(pod, container, now);
    if (trouble) return { ...trouble, text: `its container ${container.name} ${trouble.text}` };
  }
  const unscheduled = condition(pod, "PodScheduled", "False");
  if (unscheduled) return { text: describe(unscheduled) };
  const unready = containers.find(({ ready, state }) => state?.running && !ready);
  if (unready && !status.containerStatuses?.includes(unready))
    return { text: `its init container ${unready.name} is still running` };
  if (unready) return { text: `its container ${unready.name} is not ready`, inEvent: probe(/^(Readiness|Startup)/) };
  if (status.phase !== "Pending") return undefined;
  return { inEvent: (event) => (SETUP_FAILURES.includes(event.reason ?? "") ? describe(event) : undefined) };
}

function obstacleTo(pod: ObservedPod, { image, state }: ContainerStatus): Trouble | undefined {
  const { reason, message = "" } = state?.waiting ?? {};
  if (!reason || [...CREATING, "CrashLoopBackOff", "RunContainerError"].includes(reason)) return undefined;
  if (mayQuoteSecret(pod, reason, message)) return { text: `cannot start: ${reason}` };
  if (!PULLING.includes(reason)) return { text: `cannot start: ${describe({ reason, message })}` };
  const text = `cannot pull the image ${image} (ErrImagePull)`;
  const why = message.replace(PULL_NOISE, "");
  if (why) return { text: `${text}: ${why}` };
  // Some kubelets drop the cause from the status while they back off.
  const isAboutIt = (said: string): boolean => said.startsWith(`Failed to pull image "${image}"`);
  return { text, inEvent: ({ message = "" }) => (isAboutIt(message) ? message.replace(PULL_NOISE, "") : undefined) };
}

/** The kubelet quotes a handler's output, and a mount's path with the values of its variables. */
function mayQuoteSecret(pod: ObservedPod, reason: string, message: string): boolean {
  if (!reason.startsWith("CreateContainer")) return reason === "PostStartHookError";
  const paths = ["initContainers", "containers"].flatMap((list) =>
    valuesAt(pod, `spec.${list}.volumeMounts.subPathExpr`),
  );
  return paths.length > 0 && !MISSING_SOURCE.test(message);
}

function crashOf(pod: ObservedPod, container: ContainerStatus, now: number | undefined): Trouble | undefined {
  const { ready, state: { waiting, running, terminated } = {}, lastState } = container;
  const ended = terminated ?? lastState?.terminated;
  const mustStay = pod.spec?.restartPolicy === "Always" && pod.status?.containerStatuses?.includes(container);
  if (!ended?.exitCode && !(ended && mustStay)) {
    if (waiting?.reason === "CrashLoopBackOff") return { text: `${CRASHING} (CrashLoopBackOff)` };
    return waiting?.reason === "RunContainerError" ? { text: `cannot start: ${waiting.reason}` } : undefined;
  }
  const [why] = (ended.reason === "StartError" && START_FAILURE.exec(ended.message ?? "")) || [];
  const reason = [ended.reason, why].filter(Boolean).join(": ");
  const exit = `${EXITED} ${ended.exitCode}${reason && ` (${reason})`}`;
  const inEvent = probe(/^(Liveness|Startup)/);
  if (!lastState?.terminated) return { text: exit, inEvent };
  const crashing = { text: `${CRASHING} (CrashLoopBackOff): it ${exit}`, inEvent };
  if (!running) return crashing;

  const lastRunMs = Date.parse(ended.finishedAt ?? "") - Date.parse(ended.startedAt ?? "");
  const provenInMs = Date.parse(running.startedAt ?? "") + 2 * lastRunMs + PROOF.marginMs - (now ?? Number.NaN);
  if (lastRunMs < PROOF.quickMs && provenInMs > 0) return { ...crashing, provenInMs };
  // One that has been ready since it restarted has some other trouble, if any.
  const unreadySince = condition(pod, "Ready", "False")?.lastTransitionTime;
  return !ready && Date.parse(unreadySince ?? "") <= Date.parse(running.startedAt ?? "") ? crashing : undefined;
}

function probe(which: RegExp): Trouble["inEvent"] {
  return ({ reason, message = "" }) => {
    const [name] = (reason === "Unhealthy" && which.exec(message)) || [];
    return name && [`its ${name.toLowerCase()} probe fails`, ...(PROBE_FAILURE.exec(message) ?? [])].join(": ");
  };
}
