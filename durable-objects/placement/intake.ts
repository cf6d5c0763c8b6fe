import { parseJson } from "../../src/kube/json.ts";
import { deepEqual } from "../../src/kube/object.ts";
import {
  afterCommand,
  afterDeletion,
  afterSubmission,
  afterSurvey,
  type Command,
  type Deletion,
  type FleetSurvey,
  type Submission,
  undoneByHand,
  unlessCurrent,
  whatDiffers,
} from "../../src/placements/model/changes.ts";
import { observe } from "../../src/placements/model/describe.ts";
import { type HeirInquiry, inquiryFor } from "../../src/placements/model/heirs.ts";
import { type Claim, conflict, type Observation, type Refused } from "../../src/placements/model/host.ts";
import type { Interest } from "../../src/placements/model/interest.ts";
import type { Content } from "../../src/placements/model/render.ts";
import { type Authorship, digestOf } from "../../src/placements/model/revisions.ts";
import type { ContentReader } from "../../src/placements/model/state.ts";
import type { PlacementStatus, UndoneStatus } from "../../src/placements/model/status.ts";
import { afterUndo } from "../../src/placements/model/undo.ts";
import { Claims } from "./claims.ts";
import type { Driver } from "./driver.ts";
import type { Proposal } from "./rehearsal.ts";
import { Surveys } from "./surveys.ts";

/** The caller must put this to Fleet, and repeat its request with Fleet's answer as `heirs`. */
export interface Inquiring {
  inquiry: HeirInquiry;
}

/** What the caller must add when it repeats its request. Before it takes a survey, it registers `survey` with Fleet. */
export interface Needing {
  needs: { content: boolean; dependencies: boolean; survey: Interest | undefined };
}

/** Takes in what a placement's owner, people and Fleet want of it, or says why not. */
export class Intake {
  readonly claims: Claims;
  readonly surveys: Surveys;
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.claims = new Claims(driver.name);
    this.surveys = new Surveys(driver.storage);
  }

  submit(claim: Claim, given: Submission): Refused | Observation | Needing | Inquiring {
    const driver = this.#driver;
    const { name, state } = driver;
    const refusal = this.#refusalOf(claim) ?? this.#unlessOpen(claim.seen);
    if (refusal) return refusal;
    const differs = whatDiffers(state, given);
    const undone = undoneByHand(state, claim, given);
    if (state && (undone !== undefined || (!differs.content && !differs.settings && !state.ownerless))) {
      const { folder, commit } = state;
      const isMoved = claim.synced && !deepEqual(claim.synced, { folder, commit });
      const kept = isMoved ? driver.commit({ ...state, ...claim.synced }) : state;
      return { ...observe(name, kept, false, Date.now()), undone };
    }

    const isSurveyed = given.survey && !this.surveys.isOutdated(given.survey);
    const submission = isSurveyed ? given : { ...given, survey: undefined, surveyedKeys: undefined };
    const { content, digest, survey } = submission;
    const needsSurvey = (differs.settings && !survey) || this.surveys.lacksLabelsFor(submission);
    const needs = {
      content: differs.content && content === undefined && !state?.revisions.some((one) => one.digest === digest),
      survey: needsSurvey ? this.surveys.interest(submission) : undefined,
      dependencies: differs.content && submission.unresolved !== undefined,
    };
    if (needs.content || needs.survey || needs.dependencies) return { needs };
    const read = this.#readerWith(submission);
    const inquiry = submission.heirs ? undefined : this.#inquiryFor(read, submission);
    if (inquiry) return { inquiry };
    if (content !== undefined && differs.content) driver.storage.putContent(digest, content);
    if (survey) this.surveys.noteTaken(survey);
    const next = afterSubmission(state, claim, submission, read, Date.now());
    return observe(name, driver.commit(next, { ownerKnows: !submission.again }), true, Date.now());
  }

  /** It leaves out the claim's run, since a dry run must not keep older runs from writing. */
  refusalToRehearse({ owner, seen, coverage }: Claim): Refused | undefined {
    return this.#refusalOf({ owner, coverage }) ?? unlessCurrent(this.#driver.name, this.#driver.state, seen);
  }

  proposal(claim: Claim, submission: Submission): Proposal {
    const { name, state } = this.#driver;
    return { name, state, claim, submission, read: this.#readerWith(submission) };
  }

  /** Gives `undefined` if there is no such placement. A person may delete one that is ownerless, or `force` any. */
  remove(claim: Claim, deletion: Deletion): Refused | PlacementStatus | Inquiring | undefined {
    const driver = this.#driver;
    const { name, state } = driver;
    if (!state) return undefined;
    const { force, heirs } = deletion;
    const overrules = force || (state.ownerless && claim.owner.by === "person");
    const refusal = (overrules ? undefined : this.#refusalOf(claim)) ?? unlessCurrent(name, state, claim.seen);
    if (refusal) return refusal;
    const inquiry = heirs || state.rollout.deleting ? undefined : this.#inquiryFor(driver.storage.read);
    if (inquiry) return { inquiry };
    return driver.describe(driver.commit(afterDeletion(state, deletion, Date.now()), { ownerKnows: !overrules }));
  }

  disown(claim: Claim): void {
    const { state } = this.#driver;
    if (state && !this.#refusalOf(claim)) this.#driver.commit({ ...state, ownerless: true }, { ownerKnows: true });
  }

  /** With `seen`, a command is refused unless that is the current revision. Its sender may have looked long ago. */
  steer(command: Command, seen?: number): Refused | PlacementStatus | undefined {
    const driver = this.#driver;
    const { name, state } = driver;
    if (!state) return undefined;
    // A deletion can need a new try too, after one of its hooks has failed.
    const refusal = command.action === "retry" ? unlessCurrent(name, state, seen) : this.#unlessOpen(seen);
    const next = refusal ?? afterCommand(name, state, command, Date.now());
    return "refused" in next ? next : driver.describe(driver.commit(next));
  }

  undo(survey: FleetSurvey, to?: number, seen?: number, by?: Authorship): Refused | UndoneStatus | undefined {
    const driver = this.#driver;
    const { name, state, storage } = driver;
    if (!state) return undefined;
    if (this.surveys.isOutdated(survey)) return conflict("the fleet's clusters have just changed; try again");
    const done = this.#unlessOpen(seen) ?? afterUndo(name, state, { to, survey, by }, storage.read, Date.now());
    if ("refused" in done) return done;
    this.surveys.noteTaken(survey);
    const { undo, ...next } = done;
    return { ...driver.describe(driver.commit(next)), undo };
  }

  survey(survey: FleetSurvey): void {
    const { state, storage } = this.#driver;
    if (this.surveys.isOutdated(survey)) return;
    this.surveys.noteTaken(survey);
    if (state) this.#driver.commit(afterSurvey(state, survey, storage.read, Date.now()));
  }

  /** What to ask Fleet before a submission is stored or, if there is none, before the placement is deleted. */
  #inquiryFor(read: ContentReader, submission?: Submission): HeirInquiry | undefined {
    const { state } = this.#driver;
    return inquiryFor(
      state && read(digestOf(state.revisions, state.rollout.current)),
      submission && { content: read(submission.digest), clusters: submission.settings.clusters },
    );
  }

  /** Reads stored revisions and the submitted one. Each can take megabytes, so it is parsed once for a request. */
  #readerWith({ digest: submitted, content: text }: Submission): ContentReader {
    const parsed = new Map<string, Content>();
    return (digest) => {
      const content =
        parsed.get(digest) ??
        (digest === submitted && text ? (parseJson(text) as Content) : this.#driver.storage.read(digest));
      parsed.set(digest, content);
      return content;
    };
  }

  #unlessOpen(seen: number | undefined): Refused | undefined {
    const { name, state } = this.#driver;
    return state?.rollout.deleting ? conflict(`${name} is still being deleted`) : unlessCurrent(name, state, seen);
  }

  #refusalOf(claim: Claim): Refused | undefined {
    return this.claims.refusalOf(this.#driver.state, claim);
  }
}
