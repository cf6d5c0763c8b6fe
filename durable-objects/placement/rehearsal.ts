// What a submission would do. Nothing here stores anything, so it may wait for hubs.
import { withDeadline } from "../../src/common/deadline.ts";
import { afterSubmission, type Submission, undoneByHand, whatDiffers } from "../../src/placements/model/changes.ts";
import { observe } from "../../src/placements/model/describe.ts";
import type { Claim, Observation, Order } from "../../src/placements/model/host.ts";
import { valueKeysFor } from "../../src/placements/model/inputs.ts";
import { type Member, ordered } from "../../src/placements/model/members.ts";
import { orderFor } from "../../src/placements/model/orders.ts";
import { type PlacementPreview, preview } from "../../src/placements/model/preview.ts";
import type { Content } from "../../src/placements/model/render.ts";
import { digestOf } from "../../src/placements/model/revisions.ts";
import type { ContentReader, PlacementState } from "../../src/placements/model/state.ts";
import type { ValuedCluster } from "../../src/placements/model/variables.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import { type HubBinding, hubOf } from "../hub/binding.ts";
import { pickValues } from "./values.ts";

/** The platform allows an invocation 1,000 subrequests. */
const CLUSTERS_PREVIEWED = 400;
const ASKED_AT_MOST = 500;
const AT_ONCE = 20;

type Env = HubBinding & TimingBinding;

export interface Proposal {
  name: string;
  state: PlacementState | undefined;
  claim: Claim;
  /** It must be whole. */
  submission: Submission;
  read: ContentReader;
}

export type Rehearsal = Observation & { preview: PlacementPreview };

export async function rehearse(env: Env, { name, state, claim, submission, read }: Proposal): Promise<Rehearsal> {
  const content = read(submission.digest);
  const next = afterSubmission(state, claim, submission, read, Date.now());
  const differs = whatDiffers(state, submission);
  const contentOf = (revision: number): Content => read(digestOf(state?.revisions ?? [], revision));
  const members = await withValues(env, next.rollout.members.all(), content, contentOf);
  const valued = { members, removal: next.rollout.removal, keeping: next.keeping };
  return {
    ...observe(name, next, differs.content || differs.settings, Date.now()),
    undone: undoneByHand(state, claim, submission),
    preview: preview(state?.rollout.members.all() ?? [], valued, content, contentOf),
  };
}

/** The order that a connected cluster of a wave, counted from 0, would get. */
export async function trialOrder(env: Env, proposal: Proposal, wave: number): Promise<Order> {
  const { state, claim, submission, read } = proposal;
  const next = afterSubmission(state, claim, submission, read, Date.now());
  const inWave = next.rollout.members.all().filter((one) => one.selected && one.wave === wave);
  const member = await firstConnected(env, inWave);
  return member ? orderFor(next, ordered(member, { revision: next.rollout.current }, Date.now())) : { to: "wait" };
}

/** The first of these clusters whose relay is connected. Those that were last seen to be are asked first. */
async function firstConnected(env: Env, members: readonly Member[]): Promise<Member | undefined> {
  const likely = members.toSorted((a, b) => Number(a.away) - Number(b.away)).slice(0, ASKED_AT_MOST);
  for (let from = 0; from < likely.length; from += AT_ONCE) {
    const some = likely.slice(from, from + AT_ONCE);
    const answers = await Promise.all(some.map((member) => glance(env, hubOf(env, member).isConnected())));
    if (answers.includes(true)) return some[answers.indexOf(true)];
  }
  return undefined;
}

/** For a preview: the first members that use values get those which `content`, or the revision that they have, needs. */
function withValues(
  env: Env,
  members: readonly Member[],
  content: Content,
  contentOf: (revision: number) => Content,
): Promise<(Member & ValuedCluster)[]> {
  let asked = 0;
  return Promise.all(
    members.map(async (member) => {
      if (!member.selected || asked >= CLUSTERS_PREVIEWED) return member;
      const contents = member.taken === undefined ? [content] : [content, contentOf(member.taken)];
      const keys = contents.flatMap((one) => valueKeysFor(one, member));
      if (keys.length === 0) return member;
      asked++;
      const described = await glance(env, hubOf(env, member).describe());
      return described === null ? member : { ...member, values: pickValues(described?.record.values, keys) };
    }),
  );
}

/** Gives `null` for a hub that is busy or broken. Its cluster is passed over, or shown with its variables unfilled. */
function glance<T extends Promise<unknown>>(env: Env, answer: T): Promise<Awaited<T> | null> {
  return withDeadline(answer, 2 * timingOf(env).glance, "the cluster's hub").catch(() => null);
}
