// The rollout's pure functions, joined as the Placement Durable Object joins them.
import assert from "node:assert/strict";
import {
  afterCommand,
  afterDeletion,
  afterSubmission,
  afterSurvey,
  decide,
  resubmission,
  whatDiffers,
} from "../../../src/placements/model/changes.ts";
import { canonicalJson, checkPlacement } from "../../../src/placements/model/check.ts";
import { describePlacement } from "../../../src/placements/model/describe.ts";
import { afterSending, Member } from "../../../src/placements/model/members.ts";
import { orderFor, termsFor } from "../../../src/placements/model/orders.ts";
import { withMember, withReport } from "../../../src/placements/model/rollout.ts";
import { Roster } from "../../../src/placements/model/roster.ts";
import { openState, rowOf } from "../../../src/placements/model/state.ts";
import { checkNote, inheriting, noteFor } from "../../../src/placements/model/terms.ts";
import { afterUndo } from "../../../src/placements/model/undo.ts";

/** A revision's text stands in for its digest, so no store of contents is needed. */
const read = (digest) => JSON.parse(digest);
const withRollout = (state, rollout) => ({ ...state, rollout });
const plain = (state) => withRollout(state, { ...state.rollout, members: state.rollout.members.all() });
const copy = (state) => withRollout(state, { ...state.rollout, members: Roster.of(state.rollout.members.all()) });

export const logic = {
  /** The tallies that the members' tree remembers must lead to what a recount leads to. */
  settle(state, now) {
    const [kept, recounted] = [state, copy(state)].map((one) => decide(one, read, now));
    assert.deepEqual([kept.standing, plain(kept.state)], [recounted.standing, plain(recounted.state)]);
    return kept.state;
  },
  status: (state, now) => describePlacement("web", state, now),
  submit(state, spec, survey, now) {
    const { settings, content } = checkPlacement("web", spec);
    const submission = { settings, digest: canonicalJson(content), size: 0, objects: 0, survey };
    const differs = whatDiffers(state, submission);
    return differs.content || differs.settings
      ? afterSubmission(state, { owner: { by: "person" } }, submission, read, now)
      : state;
  },
  command: (state, action, now) => afterCommand("web", state, { action, by: "admin" }, now),
  /** Gives `undefined` unless `retry` rolls out again what `onFailure` has undone. */
  resubmit(state, survey, now) {
    const submission = resubmission(state);
    return submission && afterSubmission(state, { owner: state.owner }, { ...submission, survey }, read, now);
  },
  undo(state, to, survey, now) {
    const { undo, ...next } = afterUndo("web", state, { to, survey }, read, now);
    return next;
  },
  survey: (state, survey, now) => afterSurvey(state, survey, read, now),
  remove: (state, now) => afterDeletion(state, [], now),
  /** What a hub is to store for a member, given what it holds. */
  removalFor: (state, member, pending) =>
    state.rollout.deleting ? inheriting(termsFor(state, member), pending) : pending,
  sent: (state, member, presence, now) =>
    withRollout(state, withMember(state.rollout, member.id, afterSending(member, member, { presence }, now))),
  replace: (state, member) => withRollout(state, withMember(state.rollout, member.id, member)),
  order(state, member, pending) {
    const order = member ? orderFor(state, member) : { to: "forget" };
    if (order.terms) return { ...order, terms: inheriting(order.terms, pending) };
    return pending ? { to: "remove", terms: pending } : order;
  },
  /** Gives the note to leave, or throws if the cluster is to be left alone. */
  admit(note, { terms, revision }) {
    checkNote(note, terms, "worker", revision);
    return noteFor(terms, "worker", revision);
  },
  report: (state, id, report, now) => withRollout(state, withReport(state.rollout, id, report, now)),
  reopen(state) {
    const { row, members } = JSON.parse(JSON.stringify({ row: rowOf(state), members: state.rollout.members.all() }));
    return openState(
      row,
      members.map((member) => Member.parse(member)),
      read,
    );
  },
};
