import { Late, withDeadline } from "../../src/common/deadline.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { parseJson } from "../../src/kube/json.ts";
import { inspect } from "../../src/placements/controller/inspect.ts";
import type { Trial } from "../../src/placements/controller/trial.ts";
import { validate } from "../../src/placements/controller/validate.ts";
import type { Deletion, FleetSurvey, Submission } from "../../src/placements/model/changes.ts";
import { type CheckedPlacement, canonicalJson } from "../../src/placements/model/check.ts";
import { type Heir, inquiryFor } from "../../src/placements/model/heirs.ts";
import type { AssignmentHost, Claim, Observation, PlacementHost, Refused } from "../../src/placements/model/host.ts";
import { type Interest, keysInContent } from "../../src/placements/model/interest.ts";
import { sourceOf } from "../../src/placements/model/owner.ts";
import type { Content } from "../../src/placements/model/render.ts";
import type { Authorship } from "../../src/placements/model/revisions.ts";
import type { PlacedObjects, PlacementStatus, UndoneStatus } from "../../src/placements/model/status.ts";
import type { Validation } from "../../src/placements/model/validation.ts";
import { assignmentName, PLACEMENT_LIMITS, parseAssignmentName } from "../../src/placements/protocol/names.ts";
import { type Passed, Reply } from "../../src/protocol/calls.ts";
import { decodeFrame, linesOf } from "../../src/protocol/frames.ts";
import { deriveSecret, toBase64 } from "../../src/protocol/signing.ts";
import { SIMULATED } from "../../src/protocol/simulated.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import { type FleetBinding, fleetOf } from "../fleet/binding.ts";
import { type HubBinding, hubOf } from "../hub/binding.ts";
import { type PlacementBinding, placementOf } from "./binding.ts";
import { checkUnneeded, currentRevisions, resolveDependencies } from "./dependencies.ts";
import type { Rehearsal } from "./rehearsal.ts";

export type PlacementBindings = HubBinding &
  FleetBinding &
  PlacementBinding &
  TimingBinding & { OUTRIGGER_SECRET: string };

/** Enough for the labels of 20,000 clusters to be read from their hubs, or for as many relabellings during one call. */
const MAX_TRIES = 50;

/** Carries the calls of runs, handlers and admin routes to the Durable Objects. */
export class Placements implements PlacementHost {
  readonly #env: PlacementBindings;
  readonly #spend: () => void;

  /** `spend` hears of each call to a placement or to Fleet, since one change can take several. */
  constructor(env: PlacementBindings, spend: () => void = () => {}) {
    this.#env = env;
    this.#spend = spend;
  }

  async submit(
    placement: CheckedPlacement & Authorship,
    claim: Claim,
    beforeWrite?: () => Promise<void>,
  ): Promise<Observation> {
    return this.#submit(placement.name, await submissionOf(placement), claim, beforeWrite);
  }

  /** Gives `undefined` if there is no such placement. */
  async retry(name: string, author: string, seen?: number): Promise<Refused | PlacementStatus | undefined> {
    const plan = await this.#placement(name).planRetry(seen);
    if (!plan) return undefined;
    if ("submission" in plan) return (await this.#submit(name, { ...plan.submission, author }, plan.claim)).status;
    const dependsOn = plan.dependsOn && (await currentRevisions(plan.dependsOn, this.#dependency));
    return this.#placement(name).steer({ action: "retry", dependsOn }, plan.seen);
  }

  /** Has other placements hand over the objects that this one is about to adopt, if they drop them before it is stored. */
  async announceWants({ name, content, settings }: CheckedPlacement, claim: Claim): Promise<void> {
    const refusal = await this.#placement(name).refusalToRehearse(claim);
    if (refusal) unlessRefused(refusal);
    const inquiry = inquiryFor(undefined, { content, clusters: settings.clusters });
    if (!inquiry) return;
    // Fleet forgets the wants with the name, if the placement never comes.
    await this.#register(name, claim);
    await this.#fleet().findHeirs(name, inquiry);
  }

  async #submit(
    name: string,
    { content, ...brief }: Submission,
    claim: Claim,
    beforeWrite?: () => Promise<void>,
  ): Promise<Observation> {
    // A controller mostly finds that nothing differs, so it sends only the digest at first.
    let submission: Submission = beforeWrite ? brief : { ...brief, content };
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const answer = unlessRefused(await this.#placement(name).submit(claim, submission));
      if ("inquiry" in answer) {
        submission = { ...submission, heirs: await this.#fleet().findHeirs(name, answer.inquiry) };
        await beforeWrite?.();
        continue;
      }
      if (!("needs" in answer)) return answer;
      const { needs } = answer;
      if (needs.dependencies) {
        const { unresolved = [], ...rest } = brief;
        brief = { ...rest, dependsOn: await resolveDependencies(name, unresolved, this.#dependency) };
        await this.#fleet().noteDependencies(name, unresolved);
      }
      let { survey, surveyedKeys } = submission;
      if (needs.survey) {
        await this.#register(name, claim, needs.survey);
        [survey, surveyedKeys] = [await this.#survey(), needs.survey.keys];
      }
      submission = { ...brief, content, survey, surveyedKeys };
      await beforeWrite?.();
    }
    throw keepsChanging();
  }

  async rehearse(placement: CheckedPlacement, claim: Claim): Promise<Rehearsal> {
    return unlessRefused(
      await this.#placement(placement.name).rehearse(claim, {
        ...(await submissionOf(placement)),
        survey: await this.#survey(),
      }),
    );
  }

  /** Has a connected cluster of a wave, counted from 0, take the placement as a dry run. */
  async validate(placement: CheckedPlacement, claim: Claim, wave: number): Promise<Validation> {
    const { name, content } = placement;
    const submission = async () => ({ ...(await submissionOf(placement)), survey: await this.#survey() });
    const order = unlessRefused(await this.#placement(name).trialOrder(claim, await submission(), wave));
    if (order.to !== "apply") return { findings: [] };
    const trial = await this.#trial(assignmentName(name, sourceOf(claim.owner)), order, content);
    let readOnly: Validation["readOnly"];
    async function send(calls: string): Promise<Passed> {
      const passed = await trial.send(calls);
      for (const line of "text" in passed ? linesOf(passed.text) : []) {
        const { status } = decodeFrame(Reply, line).head;
        if (status === SIMULATED) readOnly = "simulated";
        else if (status) readOnly ??= "validated";
      }
      return passed;
    }
    return { ...(await validate({ ...trial, send })), readOnly };
  }

  async inspect(name: string, cluster: string): Promise<PlacedObjects> {
    const last = await this.#placement(name).lastOrder(cluster);
    if (last?.order.to !== "apply") return { objects: [] };
    return inspect(
      await this.#trial(assignmentName(name, last.source), last.order, parseJson(last.content) as Content),
    );
  }

  async #trial(assignment: string, order: Trial["order"], content: Content): Promise<Trial> {
    const hub = hubOf(this.#env, order.cluster);
    const rehearsal = { id: crypto.randomUUID(), assignment };
    const [described, worker] = await Promise.all([
      this.#inTime(`the hub of ${order.cluster.id}`, hub.describe()),
      this.#identity(),
    ]);
    const values = described?.record.values ?? {};
    return { assignment, order, content, values, worker, send: (calls) => hub.call(rehearsal, calls) };
  }

  async remove(name: string, claim: Claim): Promise<boolean> {
    const answer = await this.delete(name, claim);
    if (!answer || ("refused" in answer && answer.refused.reason === "NotOwned")) return true;
    return unlessRefused(answer).clusters.length === 0;
  }

  /** Gives `undefined` if there is no such placement. */
  async delete(name: string, claim: Claim, deletion: Deletion = {}): Promise<Refused | PlacementStatus | undefined> {
    // An owner deletes all its placements at once, and each cluster puts those in order.
    if (claim.owner.by === "person") {
      await checkUnneeded(name, await this.#fleet().listDependents(name), this.#dependency);
    }
    let heirs: Heir[] | undefined;
    for (;;) {
      const answer = await this.#placement(name).remove(claim, { ...deletion, heirs });
      if (!answer || !("inquiry" in answer)) return answer;
      heirs = await this.#fleet().findHeirs(name, answer.inquiry);
      // Heirs may go by labels that this placement has not been told of.
      if (heirs.length > 0) await this.#placement(name).survey(await this.#survey());
    }
  }

  /** Going back can change which clusters are selected, so it needs their labels. */
  async undo(name: string, to?: number, seen?: number, by?: Authorship): Promise<Refused | UndoneStatus | undefined> {
    return this.#placement(name).undo(await this.#survey(), to, seen, by);
  }

  async previewUndo(name: string): Promise<Refused | UndoneStatus | undefined> {
    return this.#placement(name).previewUndo(await this.#survey());
  }

  disown: PlacementHost["disown"] = (name, claim) => this.#placement(name).disown(claim);

  assignment(name: string, id: string): AssignmentHost {
    const { placement, source } = parseAssignmentName(name);
    const identity = this.#identity();
    return {
      identity: () => identity,
      checkIn: async (refuses, cleared) =>
        this.#placement(placement).checkIn(source, id, refuses, await identity, cleared),
      unmet: (need) => this.#placement(need.name).unmetIn(id, need),
      dependents: async () => {
        const others = await hubOf(this.#env, { id }).dependentsOf(name);
        const asked = others.slice(0, PLACEMENT_LIMITS.dependenciesInAll);
        return Promise.all(
          asked.map((other) => this.#inTime(`placement ${other}`, this.#placement(other).holdIn(id, placement))),
        );
      },
      content: async (revision) => {
        const text = await this.#placement(placement).content(source, id, revision);
        if (text === undefined)
          throw new Error(`revision ${revision} of ${placement} is no longer due to this cluster`);
        return text;
      },
      report: (report) => this.#placement(placement).report(source, id, report),
      values: (stamp, keys) => hubOf(this.#env, { id }).readValues(name, stamp, keys),
      keepDeleteHooks: (text) => hubOf(this.#env, { id }).keepDeleteHooks(name, text),
      deleteHooks: () => hubOf(this.#env, { id }).deleteHooks(name),
      pendingRemoval: () => hubOf(this.#env, { id }).pendingRemoval(name),
      cancelRemoval: (stamp) => hubOf(this.#env, { id }).cancelRemoval(name, stamp),
      unassign: (stamp) => hubOf(this.#env, { id }).unassign(name, stamp),
    };
  }

  readonly #dependency = (name: string) => this.#inTime(`placement ${name}`, this.#placement(name).asDependency());

  /** For an answer that a change cannot do without. If it is late, the change fails, and names whom it waited for. */
  #inTime<T extends Promise<unknown>>(who: string, answer: T): Promise<Awaited<T>> {
    return withDeadline(answer, timingOf(this.#env).hubAnswer, "it").catch((error: unknown) => {
      if (!(error instanceof Late)) throw error;
      const busy = new ApiError({
        code: 503,
        reason: "Unavailable",
        message: `${who} did not answer in time; try again`,
      });
      // As Cloudflare marks an object that has too much to do. A run that meets it is lost, and has not failed.
      throw Object.assign(busy, { overloaded: true });
    });
  }

  async #identity(): Promise<string> {
    return (await deriveSecret(this.#env.OUTRIGGER_SECRET, "identity")).slice(0, 16);
  }

  #placement(name: string): ReturnType<typeof placementOf> {
    this.#spend();
    return placementOf(this.#env, name);
  }

  #fleet(): ReturnType<typeof fleetOf> {
    this.#spend();
    return fleetOf(this.#env);
  }

  async #register(name: string, { owner }: Claim, interest?: Interest): Promise<void> {
    if (await this.#fleet().registerPlacement(name, sourceOf(owner), interest)) return;
    const message = `${sourceOf(owner)} may have ${PLACEMENT_LIMITS.perSource} placements; delete one`;
    throw new ApiError({ code: 409, reason: "Conflict", message });
  }

  async #survey(): Promise<FleetSurvey> {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const survey = await this.#fleet().survey();
      if (survey) return survey;
    }
    throw keepsChanging();
  }
}

function keepsChanging(): ApiError {
  return new ApiError({ code: 409, reason: "Conflict", message: "the fleet's clusters keep changing; try again" });
}

export function unlessRefused<T extends object>(answer: T): Exclude<T, Refused> {
  if ("refused" in answer) throw new ApiError((answer as Refused).refused);
  return answer as Exclude<T, Refused>;
}

async function submissionOf({ settings, content, author, note }: CheckedPlacement & Authorship): Promise<Submission> {
  const text = canonicalJson(content);
  const digest = toBase64(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))));
  return {
    settings,
    content: text,
    digest,
    size: text.length,
    objects: content.objects.length,
    contentKeys: keysInContent(content),
    unresolved: content.dependsOn,
    author,
    note,
  };
}
