// What a cluster tells its placement of an apply set.
import { abridged, isApiError } from "../../kube/errors.ts";
import { CRASHING, EXITED } from "../../kube/health-pods.ts";
import { stringifyJson } from "../../kube/json.ts";
import { describeRef, groupKindOf, type ObjectRef } from "../../runtime/apply-set/manifest.ts";
import { isLasting } from "../../runtime/apply-set/results.ts";
import { isJob } from "../../runtime/apply-set/tasks.ts";
import { type AppliedObject, ApplySetError } from "../../runtime/apply-set/types.ts";
import type { ReportedStatus } from "../model/host.ts";
import type { MemberReport } from "../model/members.ts";
import { RenderError } from "../model/render.ts";
import { Overruled } from "../model/terms.ts";
import { NOT_HEALTHY } from "../model/timing.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";

export interface Verdict extends Omit<MemberReport, "ticket"> {
  objects?: readonly AppliedObject[];
}

const MESSAGE_LENGTH = 1000;
const LOG_FOLLOWS = ". Its log ends:\n";
const EARLIER = "; earlier, ";
const POD_CAUSE = /(?:: |; earlier, )(Pod \S+: .*?)(?: \(and \d+ more\))?$/s;

type Known = Pick<MemberReport, "ticket" | "health" | "message" | "unverified">;

/** What the placement knows of this object, if its last message is about it. */
function knownOf({ message = "" }: Known, object: ObjectRef): { text: string; log: string | undefined } | undefined {
  const [text = "", ...log] = message.replace(NOT_HEALTHY, "").split(LOG_FOLLOWS);
  return text.startsWith(`${describeRef(object)}: `) ? { text, log: log.join(LOG_FOLLOWS) || undefined } : undefined;
}

export function crashedIn(known: Known): (object: ObjectRef) => boolean {
  return (object) => [CRASHING, EXITED].some((words) => knownOf(known, object)?.text.includes(words));
}

/** A Job's Pod may be gone once the Job has failed, so the cause and the log that the placement knows stand. */
export function reportOf({ health, message, statuses, objects, held, valuesAt }: Verdict, known: Known): MemberReport {
  const worst = objects?.find((one) => message?.startsWith(`${describeRef(one)}: `));
  const before = worst && knownOf(known, worst);
  const lost = worst && isJob(worst) && !POD_CAUSE.test(message ?? "") && POD_CAUSE.exec(before?.text ?? "")?.[1];
  const hook = objects?.find((one) => one.hook);
  const log = hook && (hook.log ?? knownOf(known, hook)?.log);
  const text =
    message && abridged(lost ? message + EARLIER + lost : message, MESSAGE_LENGTH) + (log ? LOG_FOLLOWS + log : "");
  // Only a run that the cluster's record has admitted gets as far as the objects.
  const unverified = objects ? undefined : known.unverified;
  const report = { ticket: known.ticket, health, message: text, statuses, valuesAt, held, unverified };
  // Only health ends a failure, but what a late cluster waits for may change.
  const isLate = health === "progressing" && known.health === "failed" && known.message?.startsWith(NOT_HEALTHY);
  return isLate && text ? { ...report, health: "failed", message: NOT_HEALTHY + text } : report;
}

/** What a failure says about the placement in this cluster. One of the link or the Worker says nothing. */
export function verdictOn(error: unknown): Verdict | undefined {
  if (error instanceof Overruled) {
    return { health: error.by === "a newer order" ? "ahead" : "failed", message: error.message };
  }
  if (error instanceof ApplySetError) return error.set;
  const lasting = error instanceof RenderError || error instanceof TypeError || (isApiError(error) && isLasting(error));
  return lasting ? { health: "failed", message: error.message } : undefined;
}

/** Those that do not fit the limit are left out. */
export function statusesOf(objects: readonly AppliedObject[], kinds: readonly string[]): string | undefined {
  if (kinds.length === 0) return undefined;
  let room: number = PLACEMENT_LIMITS.statusSize;
  const texts = objects.flatMap(({ live, namespace, name }) => {
    if (!live || !kinds.includes(groupKindOf(live))) return [];
    const { status } = live as { status?: unknown };
    const text = stringifyJson({ groupKind: groupKindOf(live), namespace, name, status } satisfies ReportedStatus);
    if (text.length > room) return [];
    room -= text.length;
    return text;
  });
  return `[${texts.join(",")}]`;
}
