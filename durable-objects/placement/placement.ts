import { DurableObject } from "cloudflare:workers";
import type { Page, Part, Remark } from "../../src/backup/protocol/parts.ts";
import { readPlacement, remarksOn, writePlacement } from "../../src/backup/storage/placement.ts";
import {
  type Command,
  type Deletion,
  type FleetSurvey,
  resubmission,
  type Submission,
} from "../../src/placements/model/changes.ts";
import { exceeds } from "../../src/placements/model/coverage.ts";
import { type Awaited, holdIn, type Need, type Unmet, unmetIn } from "../../src/placements/model/dependencies.ts";
import { describeHistory, listed } from "../../src/placements/model/describe.ts";
import { diffRevisions, type RevisionDiff } from "../../src/placements/model/diff.ts";
import type { Claim, Observation, Order, Refused } from "../../src/placements/model/host.ts";
import type { Interest } from "../../src/placements/model/interest.ts";
import type { MemberReport } from "../../src/placements/model/members.ts";
import { orderFor } from "../../src/placements/model/orders.ts";
import { sourceOf } from "../../src/placements/model/owner.ts";
import { afterRestore, type Restoring } from "../../src/placements/model/restore.ts";
import { type Authorship, dependenciesIn, digestOf, findRevision } from "../../src/placements/model/revisions.ts";
import type { ClusterMatch } from "../../src/placements/model/spec.ts";
import type {
  ListedPlacement,
  PlacementHistory,
  PlacementStatus,
  UndoneStatus,
} from "../../src/placements/model/status.ts";
import { afterUndo } from "../../src/placements/model/undo.ts";
import type { TimingBinding } from "../../src/protocol/timing.ts";
import type { HubBinding } from "../hub/binding.ts";
import { CheckIns } from "./check-ins.ts";
import { Driver } from "./driver.ts";
import type { Stage } from "./followers.ts";
import { type Inquiring, Intake, type Needing } from "./intake.ts";
import { type Rehearsal, rehearse, trialOrder } from "./rehearsal.ts";
import { PlacementStorage } from "./storage.ts";

/**
 * One for each placement. It holds the revisions and each cluster's state, and calls nothing but hubs, from its alarm.
 * Every method changes the state with no `await` in between, so requests need no lock. A settled placement has no alarm.
 * This class lists what can be asked of it, and answers the questions that change nothing.
 */
export class Placement extends DurableObject<HubBinding & TimingBinding> {
  readonly #name = this.ctx.id.name ?? "";
  readonly #driver = new Driver(this.#name, this.ctx.storage, this.env);
  readonly #intake = new Intake(this.#driver);
  readonly #checkIns = new CheckIns(this.#driver);

  submit(claim: Claim, submission: Submission): Refused | Observation | Needing | Inquiring {
    return this.#intake.submit(claim, submission);
  }

  async rehearse(claim: Claim, submission: Submission): Promise<Refused | Rehearsal> {
    return this.refusalToRehearse(claim) ?? rehearse(this.env, this.#intake.proposal(claim, submission));
  }

  async trialOrder(claim: Claim, submission: Submission, wave: number): Promise<Refused | Order> {
    return this.refusalToRehearse(claim) ?? trialOrder(this.env, this.#intake.proposal(claim, submission), wave);
  }

  refusalToRehearse(claim: Claim): Refused | undefined {
    return this.#intake.refusalToRehearse(claim);
  }

  remove(claim: Claim, deletion: Deletion): Refused | PlacementStatus | Inquiring | undefined {
    return this.#intake.remove(claim, deletion);
  }

  disown(claim: Claim): void {
    this.#intake.disown(claim);
  }

  steer(command: Command, seen?: number): Refused | PlacementStatus | undefined {
    return this.#intake.steer(command, seen);
  }

  /** What `retry` takes: a submission, if `onFailure` has undone one, or else a new look at these dependencies. */
  planRetry(
    seen?: number,
  ): { claim: Claim; submission: Submission } | { seen: number; dependsOn: string[] | undefined } | undefined {
    const state = this.#driver.state;
    if (!state) return undefined;
    const submission = resubmission(state);
    seen ??= state.rollout.current;
    if (submission) return { claim: { owner: state.owner, seen }, submission };
    return { seen, dependsOn: this.asDependency()?.dependsOn };
  }

  undo(survey: FleetSurvey, to?: number, seen?: number, by?: Authorship): Refused | UndoneStatus | undefined {
    return this.#intake.undo(survey, to, seen, by);
  }

  /** What `undo` would give, with nothing stored. */
  previewUndo(survey: FleetSurvey): Refused | UndoneStatus | undefined {
    const { state, storage } = this.#driver;
    const done = state && afterUndo(this.#name, state, { survey }, storage.read, Date.now());
    return done && ("refused" in done ? done : { ...this.#driver.describe(done), undo: done.undo });
  }

  status(): PlacementStatus | undefined {
    return this.#driver.status();
  }

  /** The status, as soon as the placement is at another stage than `seen`, or else after `ms`. */
  async statusAfter(seen: Stage, ms: number): Promise<PlacementStatus | undefined> {
    const driver = this.#driver;
    if (driver.phase === seen.phase && driver.state?.rollout.current === seen.revision)
      await driver.followers.awaitChange(seen, ms);
    return driver.status();
  }

  /** Whether it concerns other clusters than these. */
  exceeds(coverage: ClusterMatch | undefined): boolean {
    return exceeds(this.#driver.state, coverage);
  }

  summary(coverage?: ClusterMatch): ListedPlacement | undefined {
    const status = this.status();
    return status && !this.exceeds(coverage) ? listed(status) : undefined;
  }

  /** The order for the last revision that a cluster has fetched, with that revision's content. */
  lastOrder(cluster: string): { source: string; order: Order; content: string } | undefined {
    const { state, storage } = this.#driver;
    const member = state?.rollout.members.get(cluster);
    if (!state || member?.taken === undefined) return undefined;
    const order = orderFor(state, { ...member, selected: true, leaving: false, revision: member.taken });
    return { source: sourceOf(state.owner), order, content: storage.content(digestOf(state.revisions, member.taken)) };
  }

  history(): PlacementHistory | undefined {
    const state = this.#driver.state;
    return state && describeHistory(this.#name, state);
  }

  diff(from?: number, to?: number): Refused | RevisionDiff | undefined {
    const state = this.#driver.state;
    return state && diffRevisions(this.#name, state, { from, to }, this.#driver.storage.read);
  }

  /** Its current revision, for a placement that is to depend on it. Gives `undefined` once it is being deleted. */
  asDependency(): { createdAt: number; dependsOn: string[] } | undefined {
    const state = this.#driver.state;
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
    const halted = this.#driver.phase === "halted";
    return { name: this.#name, state: this.#driver.state, halted };
  }

  /** Fleet's news of the clusters. Gives `undefined` if there is no such placement. */
  survey(survey: FleetSurvey, asksInterest = false): { interest: Interest | undefined } | undefined {
    this.#intake.survey(survey);
    return this.#driver.state && { interest: asksInterest ? this.#intake.surveys.interest() : undefined };
  }

  checkIn(source: string, cluster: string, refuses: boolean, writer: string, clearedTicket?: number): Order {
    return this.#checkIns.checkIn(source, cluster, refuses, writer, clearedTicket);
  }

  content(source: string, cluster: string, revision: number): string | undefined {
    return this.#checkIns.content(source, cluster, revision);
  }

  report(source: string, cluster: string, report: MemberReport): void {
    this.#checkIns.report(source, cluster, report);
  }

  backUp(after?: string): Page {
    return readPlacement(this.ctx.storage.kv, this.#driver.state, after);
  }

  /** A placement that is there already is left as it is. `restoring` comes with the last part. */
  restore(backup: string, part: Part, restoring: Restoring | undefined): Remark[] {
    // A restored row must not be seen before `afterRestore` has been over it, even if that throws.
    this.ctx.storage.transactionSync(() => {
      if (this.#driver.state || !writePlacement(this.ctx.storage.kv, part) || !restoring) return;
      const storage = new PlacementStorage(this.ctx.storage);
      if (storage.state) storage.write({ ...afterRestore(storage.state, restoring, storage.read, Date.now()), backup });
      this.#driver.storage.adopt(storage);
    });
    this.#driver.change();
    const { state } = this.#driver;
    if (!state) return [];
    return state.backup === backup ? remarksOn(this.#name, state) : [{ about: "kept placement", name: this.#name }];
  }

  override alarm(): Promise<void> {
    return this.#driver.ring(() => this.#intake.claims.forget());
  }
}
