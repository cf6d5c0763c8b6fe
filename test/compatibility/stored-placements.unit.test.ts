import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { whatDiffers } from "../../src/placements/model/changes.ts";
import { describeHistory, describePlacement } from "../../src/placements/model/describe.ts";
import { Member } from "../../src/placements/model/members.ts";
import { termsFor } from "../../src/placements/model/orders.ts";
import { openState, rowOf } from "../../src/placements/model/state.ts";

const golden = JSON.parse(readFileSync("test/golden/fleet-1.json", "utf8"));

function open(name) {
  const rows = golden.objects.PLACEMENT[name];
  const members = Object.entries(rows).flatMap(([key, one]) => (key.startsWith("member/") ? Member.parse(one) : []));
  return openState(rows.placement, members, (digest) => JSON.parse(rows[`content/${digest}/000`]));
}

test.for(Object.keys(golden.objects.PLACEMENT))("the placement %s of format 1 says what it said", (name) => {
  const state = open(name);
  expect(describePlacement(name, state, golden.recordedAt)).toMatchObject(golden.answers[`/v1/placements/${name}`]);
  expect(describeHistory(name, state).revisions).toMatchObject(
    golden.answers[`/v1/placements/${name}/history`].revisions,
  );
  expect(openState(JSON.parse(JSON.stringify(rowOf(state))), state.rollout.members.all())).toEqual(state);

  const { progress, revisions } = golden.objects.PLACEMENT[name].placement;
  const { digest } = revisions.find(({ revision }) => revision === progress.current);
  const settings = { clusters: progress.clusters, strategy: progress.strategy, removal: "confirm" };
  expect(whatDiffers(state, { digest, settings })).toEqual({ content: false, settings: false });
});

test("format 1 has every phase", () => {
  const phases = Object.keys(golden.objects.PLACEMENT).map((name) => golden.answers[`/v1/placements/${name}`].phase);
  expect(new Set(phases).size).toBe(8);
});

test("what was undone in format 1 stays undone, and its policy on keeping goes with the next order", () => {
  for (const name of ["undone", "restored"]) {
    const { revisions, undoTo } = describeHistory(name, open(name));
    expect([revisions.filter(({ undone }) => undone), undoTo]).toMatchObject([[{ revision: 2 }], undefined]);
  }
  const terms = (name) => termsFor(open(name), open(name).rollout.members.all()[0]);
  expect(terms("complete").keep).toContain("ConfigMap default/kept");
  expect(terms("handled").prune).toBe("none");
});
