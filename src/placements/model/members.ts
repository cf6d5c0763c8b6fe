/**
 * A member is a cluster that a placement selects, or a deselected one that still has its objects. These functions say
 * what each piece of news does to one member. They return the same object if nothing changes, which spares its row a
 * write.
 */
import * as z from "zod";
import { deepEqual } from "../../kube/object.ts";
import type { PauseRecord } from "../../protocol/cluster.ts";
import type { LabelledCluster } from "./spec.ts";
import { BackedUp } from "./terms.ts";

export const Member = z.object({
  id: z.string(),
  labels: z.record(z.string(), z.string()),
  /** Tells a cluster from an earlier one with the same id. */
  enrolledAt: z.number(),
  /** Counted from 0. */
  wave: z.int(),
  selected: z.boolean(),
  /** An edit of the selector brought it in, so it gets no revision before its wave begins, not even a complete one. */
  added: z.boolean().optional(),
  /** It joined after a revision had completed, and has not been healthy yet. */
  untried: z.boolean().optional(),
  /** When the removal of its objects was confirmed. A deselected member without this keeps them. */
  removeAt: z.number().optional(),
  /** It has been ordered to remove the placement's objects. */
  leaving: z.boolean(),
  /** The revision that is due to it. */
  revision: z.int().optional(),
  /** The last revision that it fetched, and so may have applied. */
  taken: z.int().optional(),
  /** Changes with what is asked of it. A report that bears an older ticket is ignored. */
  ticket: z.number(),
  /** `ahead`: it has had a newer order than this placement knows of, as after a restore. */
  health: z.enum(["progressing", "healthy", "failed", "refused", "ahead"]),
  message: z.string().optional(),
  /** The statuses that the owner asked for, as JSON. */
  statuses: z.string().optional(),
  /** If it uses values: the stamp of the assignment that it reported on, which changes with those values. */
  valuesAt: z.number().optional(),
  /**
   * No deadline runs. It waits for another placement, or for a person after a delete hook has failed, or it has not
   * reported since its order was taken back.
   */
  held: z.boolean().optional(),
  /** When it got its ticket, or since then became healthy or stopped being so. */
  since: z.number(),
  /** When it last became healthy with the revision that was current. Its objects show the policy of that time. */
  settledAt: z.number().optional(),
  away: z.boolean(),
  /** When its hub last said whether a relay is connected. */
  probedAt: z.number(),
  /** What its hub has yet to be sent: an `order` makes the key run, and a `probe` only asks after the relay. */
  send: z.enum(["order", "probe"]).optional(),
  /** Its hub may hold an assignment. */
  assigned: z.boolean(),
  /** It came out of a backup `at` this time, and its record has not been found to agree with that yet. */
  restored: BackedUp.extend({ at: z.number() }).optional(),
});
export type Member = z.infer<typeof Member>;

export interface EnrolledCluster extends LabelledCluster {
  enrolledAt: number;
}

/** What a cluster's run found. */
export interface MemberReport extends Pick<Member, "ticket" | "health" | "message" | "statuses" | "valuesAt" | "held"> {
  /** The member is `restored`, and no run has got past its record since. */
  unverified?: true | undefined;
}

/** What a hub says of its cluster. */
export interface HubAnswer {
  presence: "connected" | "away";
  /** A pause that keeps the placement from running there. */
  pause?: Pick<PauseRecord, "by" | "reason"> | undefined;
}

export function newMember({ id, labels, enrolledAt }: EnrolledCluster, wave: number, now: number): Member {
  return {
    id,
    labels,
    enrolledAt,
    wave,
    selected: true,
    leaving: false,
    ticket: now,
    health: "progressing",
    since: now,
    away: false,
    probedAt: now,
    assigned: false,
  };
}

/** Forgets what a member has reported, because it is now to have something else. */
function withNewTicket(member: Member, now: number): Member {
  return {
    ...member,
    // The time keeps tickets apart when a cluster leaves and joins again.
    ticket: Math.max(member.ticket + 1, now),
    health: "progressing",
    message: undefined,
    statuses: undefined,
    held: undefined,
    since: now,
  };
}

/** Asks something new of a member, and notes that its hub must be told. */
export function ordered(member: Member, change: Partial<Pick<Member, "revision" | "leaving">>, now: number): Member {
  return { ...withNewTicket(member, now), ...change, send: "order", assigned: true, probedAt: now };
}

/** Whether a revision is due to it that it has not fetched. */
export function isUntaken({ revision, taken, leaving }: Member): boolean {
  return !leaving && revision !== taken;
}

/** Withdraws an order that the cluster has not fetched. It stays on the last revision that it did fetch. */
export function takenBack(member: Member, now: number): Member {
  return { ...withNewTicket(member, now), revision: member.taken, held: member.taken !== undefined || undefined };
}

/** Decides that it is to lose the placement's objects. The order follows once the rollout's gates allow it. */
export function condemned(member: Member, now: number): Member {
  return { ...member, removeAt: Math.max(member.ticket, now) };
}

export function awaitsConfirmation({ selected, removeAt }: Member): boolean {
  return !selected && removeAt === undefined;
}

export function hasFailed({ health }: Member): boolean {
  return health === "failed" || health === "refused" || health === "ahead";
}

/** Takes in a hub's answer to what `sent` had to send. */
export function afterSending(member: Member, sent: Member, { presence, pause }: HubAnswer, now: number): Member {
  // Something newer is waiting to be sent, and its answer will be the one that counts.
  if (member.ticket !== sent.ticket && member.send) return member;
  // The run that follows the pause reports, which replaces this message.
  const message = pause && member.health === "progressing" ? pausedMessage(pause) : member.message;
  const answered = { ...member, message, send: undefined, probedAt: now, away: presence === "away" };
  // What is due to it is decided again when it returns. By then this revision may have halted or been replaced.
  return answered.away && isUntaken(member) ? takenBack(answered, now) : answered;
}

function pausedMessage({ by, reason }: NonNullable<HubAnswer["pause"]>): string {
  return `it is paused in this cluster${by ? ` by ${by}` : ""}${reason ? `: ${reason}` : ""}`;
}

export function afterReport(member: Member, report: MemberReport, now: number): Member {
  // A Pod in a crash loop looks hopeful now and then, so only health ends a failure. A removal that was held up goes on.
  const stands = member.health === "failed" && !(member.leaving && member.held);
  const health = stands && report.health === "progressing" ? "failed" : report.health;
  const hasTurned = health !== member.health && (health === "healthy" || member.health !== "progressing");
  const restarts = hasTurned || (member.held && !report.held);
  const next = {
    ...member,
    health,
    // The cause of a failure may have been a value that has changed since.
    message: health === report.health || report.valuesAt !== member.valuesAt ? report.message : member.message,
    valuesAt: report.valuesAt,
    statuses: report.statuses,
    held: report.held,
    since: restarts ? now : member.since,
    untried: health === "healthy" ? undefined : member.untried,
    restored: report.unverified && member.restored,
  };
  return deepEqual(next, member) ? member : next;
}
