import { DurableObject } from "cloudflare:workers";
import type { Page, Part, Remark } from "../../src/backup/protocol/parts.ts";
import { readPlacement, remarksOn, writePlacement } from "../../src/backup/storage/placement.ts";
import { parseJson } from "../../src/kube/json.ts";
import { deepEqual } from "../../src/kube/object.ts";
import type { Standing } from "../../src/placements/model/advance.ts";
import {
  afterCommand,
  afterDeletion,
  afterSubmission,
  afterSurvey,
  type Command,
  type Deletion,
  decide,
  type FleetSurvey,
  resubmission,
  type Submission,
  undoneByHand,
  unlessCurrent,
  whatDiffers,
} from "../../src/placements/model/changes.ts";
import { exceeds } from "../../src/placements/model/coverage.ts";
import {
  type Awaited,
  awaitedBy,
  holdIn,
  type Need,
  type Unmet,
  unmetIn,
} from "../../src/placements/model/dependencies.ts";
import { describeHistory, describePlacement, observe } from "../../src/placements/model/describe.ts";
import { diffRevisions, type RevisionDiff } from "../../src/placements/model/diff.ts";
import { type HeirInquiry, inquiryFor } from "../../src/placements/model/heirs.ts";
import { type Claim, conflict, type Observation, type Order, type Refused } from "../../src/placements/model/host.ts";
import type { Member, MemberReport } from "../../src/placements/model/members.ts";
import { orderFor } from "../../src/placements/model/orders.ts";
import { sourceOf } from "../../src/placements/model/owner.ts";
import type { Content } from "../../src/placements/model/render.ts";
import { afterRestore, type Restoring } from "../../src/placements/model/restore.ts";
import { type Authorship, dependenciesIn, digestOf, findRevision } from "../../src/placements/model/revisions.ts";
import { type Rollout, withMember, withReport } from "../../src/placements/model/rollout.ts";
import type { ClusterMatch } from "../../src/placements/model/spec.ts";
import type { ContentReader, PlacementState } from "../../src/placements/model/state.ts";
import type {
  PlacementHistory,
  PlacementStatus,
  PlacementSummary,
  UndoneStatus,
} from "../../src/placements/model/status.ts";
import { afterUndo } from "../../src/placements/model/undo.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import type { HubBinding } from "../hub/binding.ts";
import { Alarm } from "./alarm.ts";
import { Claims } from "./claims.ts";
import { isNews, OwnerWakes } from "./owner-wakes.ts";
import { type Proposal, type Rehearsal, rehearse, trialOrder } from "./rehearsal.ts";
import { PlacementSender } from "./sender.ts";
import { PlacementStorage } from "./storage.ts";

/** The caller must put this to Fleet, and repeat its request with Fleet's answer as `heirs`. */
interface Inquiring {
  inquiry: HeirInquiry;
}

/** Content up to this size comes with an order, which saves the run a request. */
const INLINE_SIZE = 64 * 1024;

/**
 * One for each placement. It holds the revisions and each cluster's state, and calls nothing but hubs, from its alarm.
 * Every method changes the state with no `await` in between, so requests need no lock. A settled placement has no alarm.
 */
export class Placement extends DurableObject<HubBinding & TimingBinding> {
  readonly #name = this.ctx.id.name ?? "";
  readonly #timing = timingOf(this.env);
  #storage = new PlacementStorage(this.ctx.storage);
  readonly #sender = new PlacementSender(this.env, this.#name);
  readonly #wakes = new OwnerWakes();
  readonly #alarm = new Alarm(this.ctx.storage);
  readonly #claims = new Claims(this.#name);
  #surveyVersion = 0;
  #standing: Standing | undefined;

  submit(
    claim: Claim,
    submission: Submission,
  ): Refused | Observation | { needs: Record<"content" | "survey" | "dependencies", boolean> } | Inquiring {
    const state = this.#storage.state;
    const refusal = this.#refusalOf(claim) ?? this.#unlessOpen(claim.seen);
    if (refusal) return refusal;
    const differs = whatDiffers(state, submission);
    const undone = undoneByHand(state, claim, submission);
    if (state && (undone !== undefined || (!differs.content && !differs.settings && !state.ownerless))) {
      const { folder, commit } = state;
      const isMoved = claim.synced && !deepEqual(claim.synced, { folder, commit });
      return { ...this.#observe(isMoved ? this.#commit({ ...state, ...claim.synced }) : state, false), undone };
    }

    const { content, survey } = submission;
    const outdated = !survey || survey.version < this.#surveyVersion;
    const isStored = state?.revisions.some(({ digest }) => digest === submission.digest);
    const needs = {
      content: differs.content && content === undefined && !isStored,
      survey: differs.settings && outdated,
      dependencies: differs.content && submission.unresolved !== undefined,
    };
    if (needs.content || needs.survey || needs.dependencies) return { needs };
    const read = this.#readerWith(submission);
    const inquiry = submission.heirs ? undefined : this.#inquiryFor(read, submission);
    if (inquiry) return { inquiry };
    if (content !== undefined && differs.content) this.#storage.putContent(submission.digest, content);
    if (survey && !outdated) this.#surveyVersion = survey.version;
    const next = afterSubmission(
      state,
      claim,
      outdated ? { ...submission, survey: undefined } : submission,
      read,
      Date.now(),
    );
    return this.#observe(this.#commit(next, { ownerKnows: !submission.again }), true);
  }

  async rehearse(claim: Claim, submission: Submission): Promise<Refused | Rehearsal> {
    return this.refusalToRehearse(claim) ?? rehearse(this.env, this.#proposal(claim, submission));
  }

  async trialOrder(claim: Claim, submission: Submission, wave: number): Promise<Refused | Order> {
    return this.refusalToRehearse(claim) ?? trialOrder(this.env, this.#proposal(claim, submission), wave);
  }

  /** It leaves out the claim's run, since a dry run must not keep older runs from writing. */
  refusalToRehearse({ owner, seen, coverage }: Claim): Refused | undefined {
    return this.#refusalOf({ owner, coverage }) ?? unlessCurrent(this.#name, this.#storage.state, seen);
  }

  /** Gives `undefined` if there is no such placement. A person may delete one that is ownerless, or `force` any. */
  remove(claim: Claim, deletion: Deletion): Refused | PlacementStatus | Inquiring | undefined {
    const state = this.#storage.state;
    if (!state) return undefined;
    const { force, heirs } = deletion;
    const overrules = force || (state.ownerless && claim.owner.by === "person");
    const refusal = (overrules ? undefined : this.#refusalOf(claim)) ?? unlessCurrent(this.#name, state, claim.seen);
    if (refusal) return refusal;
    const inquiry = heirs || state.rollout.deleting ? undefined : this.#inquiryFor(this.#storage.read);
    if (inquiry) return { inquiry };
    return this.#describe(this.#commit(afterDeletion(state, deletion, Date.now()), { ownerKnows: !overrules }));
  }

  disown(claim: Claim): void {
    const state = this.#storage.state;
    if (state && !this.#refusalOf(claim)) this.#commit({ ...state, ownerless: true }, { ownerKnows: true });
  }

  /** With `seen`, a command is refused unless that is the current revision. Its sender may have looked long ago. */
  steer(command: Command, seen?: number): Refused | PlacementStatus | undefined {
    const state = this.#storage.state;
    if (!state) return undefined;
    // A deletion can need a new try too, after one of its hooks has failed.
    const refusal = command.action === "retry" ? unlessCurrent(this.#name, state, seen) : this.#unlessOpen(seen);
    const next = refusal ?? afterCommand(this.#name, state, command, Date.now());
    return "refused" in next ? next : this.#describe(this.#commit(next));
  }

  /** What `retry` takes: a submission, if `onFailure` has undone one, or else a new look at these dependencies. */
  planRetry(
    seen?: number,
  ): { claim: Claim; submission: Submission } | { seen: number; dependsOn: string[] | undefined } | undefined {
    const state = this.#storage.state;
    if (!state) return undefined;
    const submission = resubmission(state);
    seen ??= state.rollout.current;
    if (submission) return { claim: { owner: state.owner, seen }, submission };
    return { seen, dependsOn: this.asDependency()?.dependsOn };
  }

  undo(survey: FleetSurvey, to?: number, seen?: number, by?: Authorship): Refused | UndoneStatus | undefined {
    const state = this.#storage.state;
    if (!state) return undefined;
    if (survey.version < this.#surveyVersion) return conflict("the fleet's clusters have just changed; try again");
    const done =
      this.#unlessOpen(seen) ?? afterUndo(this.#name, state, { to, survey, by }, this.#storage.read, Date.now());
    if ("refused" in done) return done;
    this.#surveyVersion = survey.version;
    const { plan, ...next } = done;
    return { ...this.#describe(this.#commit(next)), undo: { to: plan.target.revision, atOnce: plan.atOnce } };
  }

  status(): PlacementStatus | undefined {
    const state = this.#storage.state;
    const status = state && this.#describe(state);
    // A deadline can pass a moment before the alarm rings, and a halt that is about to be undone must not be seen.
    const mayUndo = status?.phase === "halted" && state?.rollout.strategy?.onFailure === "undo";
    return mayUndo ? this.#describe(this.#commit(state)) : status;
  }

  /** Whether it concerns other clusters than these. */
  exceeds(coverage: ClusterMatch | undefined): boolean {
    return exceeds(this.#storage.state, coverage);
  }

  summary(coverage?: ClusterMatch): PlacementSummary | undefined {
    const status = this.status();
    if (!status || this.exceeds(coverage)) return undefined;
    const { waves, clusters, ...summary } = status;
    return summary;
  }

  history(): PlacementHistory | undefined {
    const state = this.#storage.state;
    return state && describeHistory(this.#name, state);
  }

  diff(from?: number, to?: number): Refused | RevisionDiff | undefined {
    const state = this.#storage.state;
    return state && diffRevisions(this.#name, state, { from, to }, this.#storage.read);
  }

  /** Its current revision, for a placement that is to depend on it. Gives `undefined` once it is being deleted. */
  asDependency(): { createdAt: number; dependsOn: string[] } | undefined {
    const state = this.#storage.state;
    const current = state && !state.rollout.deleting && findRevision(state.revisions, state.rollout.current);
    return current ? { createdAt: current.createdAt, dependsOn: dependenciesIn(current) ?? [] } : undefined;
  }

  unmetIn(cluster: string, need: Need): Unmet | undefined {
    return unmetIn(this.#awaited(), cluster, need);
  }

  holdIn(cluster: string, dependency: string): Unmet {
    return holdIn(this.#awaited(), cluster, dependency);
  }

  #awaited(): Awaited {
    // After a restart only `status` knows, and it may undo a halt.
    const halted = (this.#standing ?? this.status())?.phase === "halted";
    return { name: this.#name, state: this.#storage.state, halted };
  }

  /** Fleet's news of the clusters. Gives whether there is such a placement. */
  survey(survey: FleetSurvey): boolean {
    const state = this.#storage.state;
    if (survey.version >= this.#surveyVersion) {
      this.#surveyVersion = survey.version;
      if (state) this.#commit(afterSurvey(state, survey, this.#storage.read, Date.now()));
    }
    return state !== undefined;
  }

  /** `writer` identifies the Worker. */
  checkIn(source: string, cluster: string, refuses: boolean, writer: string, clearedTicket?: number): Order {
    const known = this.#memberOf(source, cluster);
    if (known?.away) this.#change((rollout) => withMember(rollout, cluster, { ...known, away: false }));
    this.#sender.noteCheckIn(cluster);
    const [state, member] = [this.#storage.state, this.#memberOf(source, cluster)];
    if (!state || !member) return { to: "forget" };
    if (state.writer === undefined) this.#storage.write({ ...state, writer });
    const order = orderFor(state, member);
    if (order.to !== "apply" || refuses) return order;

    const needs = awaitedBy(state, member);
    if (needs && clearedTicket !== member.ticket)
      return { to: "await", needs, since: member.since, known: order.known };
    const fetched = { ...member, taken: member.revision };
    // Its deadline begins once the wait is over. Any other fetch skips `#change`, which looks at every member, since it
    // cannot advance the rollout or need an earlier alarm.
    if (needs)
      this.#change((rollout) => withMember(rollout, cluster, { ...fetched, held: undefined, since: Date.now() }));
    else if (member.taken !== member.revision) this.#storage.writeMember(fetched);
    const isSmall = (findRevision(state.revisions, member.revision)?.size ?? 0) <= INLINE_SIZE;
    return isSmall ? { ...order, content: this.#storage.content(order.digest) } : order;
  }

  /** A revision's content, for the selected cluster that has taken it and for no other. */
  content(source: string, cluster: string, revision: number): string | undefined {
    const member = this.#memberOf(source, cluster);
    return member?.selected && member.taken === revision ? this.#storage.content(this.#digestOf(revision)) : undefined;
  }

  report(source: string, cluster: string, report: MemberReport): void {
    if (this.#memberOf(source, cluster)?.ticket !== report.ticket) return;
    this.#change((rollout) => withReport(rollout, cluster, report, Date.now()));
  }

  backUp(after?: string): Page {
    return readPlacement(this.ctx.storage.kv, this.#storage.state, after);
  }

  /** A placement that is there already is left as it is. `restoring` comes with the last part. */
  restore(backup: string, part: Part, restoring: Restoring | undefined): Remark[] {
    // A restored row must not be seen before `afterRestore` has been over it, even if that throws.
    this.ctx.storage.transactionSync(() => {
      if (this.#storage.state || !writePlacement(this.ctx.storage.kv, part) || !restoring) return;
      const storage = new PlacementStorage(this.ctx.storage);
      if (storage.state) storage.write({ ...afterRestore(storage.state, restoring, storage.read, Date.now()), backup });
      this.#storage = storage;
    });
    this.#change((rollout) => rollout);
    const { state } = this.#storage;
    if (!state) return [];
    return state.backup === backup ? remarksOn(this.#name, state) : [{ about: "kept placement", name: this.#name }];
  }

  override async alarm(): Promise<void> {
    try {
      await this.#alarm.ring(async () => {
        this.#change((rollout) => rollout);
        await this.#sendToHubs();
        await this.#wakeOwner();
      });
    } finally {
      this.#change((rollout) => rollout);
    }
    const state = this.#storage.state;
    if (!state || !isOver(state.rollout)) return;
    this.#alarm.setFor(Number.POSITIVE_INFINITY);
    this.#claims.forget();
    await this.#storage.clear();
    // The owner looks again by itself if this does not reach it.
    await this.#sender.wake(state.owner);
  }

  async #sendToHubs(): Promise<void> {
    const state = this.#storage.state;
    if (!state) return;
    await this.#sender.send(state, (answered) =>
      this.#change((rollout) => ({ ...rollout, members: rollout.members.map(answered) })),
    );
  }

  async #wakeOwner(): Promise<void> {
    const state = this.#storage.state;
    if (!state?.ownerBehind || Date.now() < this.#wakes.nextAt || isOver(state.rollout)) return;
    const reached = await this.#sender.wake(state.owner);
    if (reached) this.#wakes.woke(Date.now());
    else this.#wakes.failed(Date.now());
    const after = this.#storage.state;
    if (after && reached && !isNews(state.rollout, after.rollout))
      this.#storage.write({ ...after, ownerBehind: false });
  }

  #change(change: (rollout: Rollout) => Rollout): void {
    const state = this.#storage.state;
    if (state) this.#commit({ ...state, rollout: change(state.rollout) });
  }

  /** Advances the rollout, stores what has changed and sets the alarm for whatever comes next. */
  #commit(given: PlacementState, { ownerKnows = false } = {}): PlacementState {
    const now = Date.now();
    const last = this.#storage.state;
    const { state: decided, standing } = decide(given, this.#storage.read, now, this.#timing.probe);
    const { rollout } = decided;
    const moved = this.#standing !== undefined && this.#standing.phase !== standing.phase;
    const news =
      !ownerKnows && given.owner.by === "controller" && last !== undefined && (moved || isNews(last.rollout, rollout));
    const state = { ...decided, ownerBehind: given.ownerBehind || news };
    this.#storage.write(state);
    this.#standing = standing;
    if (moved && (standing.phase === "complete" || standing.phase === "halted")) this.#wakes.hurry();

    let due = isOver(rollout) ? now : (standing.wakeAt ?? Number.POSITIVE_INFINITY);
    if (state.ownerBehind) due = Math.min(due, this.#wakes.nextAt);
    due = Math.min(due, this.#sender.nextAt(rollout.members, now));
    this.#alarm.setFor(Math.max(due, now));
    return state;
  }

  /** What to ask Fleet before a submission is stored or, if there is none, before the placement is deleted. */
  #inquiryFor(read: ContentReader, submission?: Submission): HeirInquiry | undefined {
    const rollout = this.#storage.state?.rollout;
    const before = rollout && read(this.#digestOf(rollout.current));
    return inquiryFor(
      before,
      submission && { content: read(submission.digest), clusters: submission.settings.clusters },
    );
  }

  /** Reads stored revisions and the submitted one. Each can take megabytes, so it is parsed once for a request. */
  #readerWith({ digest: submitted, content: text }: Submission): ContentReader {
    const parsed = new Map<string, Content>();
    return (digest) => {
      const content =
        parsed.get(digest) ??
        (digest === submitted && text ? (parseJson(text) as Content) : this.#storage.read(digest));
      parsed.set(digest, content);
      return content;
    };
  }

  #unlessOpen(seen: number | undefined): Refused | undefined {
    const state = this.#storage.state;
    return state?.rollout.deleting
      ? conflict(`${this.#name} is still being deleted`)
      : unlessCurrent(this.#name, state, seen);
  }

  #refusalOf(claim: Claim): Refused | undefined {
    return this.#claims.refusalOf(this.#storage.state, claim);
  }

  #proposal(claim: Claim, submission: Submission): Proposal {
    return { name: this.#name, state: this.#storage.state, claim, submission, read: this.#readerWith(submission) };
  }

  /** An assignment from another source is left over from an earlier placement of this name, and is none of our business. */
  #memberOf(source: string, cluster: string): Member | undefined {
    const state = this.#storage.state;
    return state && sourceOf(state.owner) === source
      ? state.rollout.members.find(({ id }) => id === cluster)
      : undefined;
  }

  #digestOf(revision: number): string {
    return digestOf(this.#storage.state?.revisions ?? [], revision);
  }

  #describe(state: PlacementState): PlacementStatus {
    return describePlacement(this.#name, state, Date.now());
  }

  #observe(state: PlacementState, changed: boolean): Observation {
    return observe(this.#name, state, changed, Date.now());
  }
}

function isOver({ deleting, members }: Rollout): boolean {
  return deleting && members.length === 0;
}
