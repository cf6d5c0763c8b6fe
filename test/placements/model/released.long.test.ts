// The model's checks can fail: they do on the rollout logic of the commit below, which is taken from git history.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { scenario, World } from "./world.ts";

const COMMIT = "6401f2a";
const hasHistory = spawnSync("git", ["cat-file", "-e", `${COMMIT}^{commit}`]).status === 0;

async function logicIn(root) {
  const parts = ["check", "describe", "members", "revisions", "rollout"].map(
    (name) => `src/runtime/placements/${name}`,
  );
  const modules = [...parts, "durable-objects/placement-changes"].map((path) => import(join(root, `${path}.ts`)));
  const old = Object.assign({}, ...(await Promise.all(modules)));
  const change = (state, id, to) => ({ ...state, rollout: old.withMember(state.rollout, id, to) });
  const command = (state, action, now) =>
    old.afterCommand("web", state, old.advance(state.rollout, now).standing, { action }, now) ?? { refused: true };
  return {
    settle(state, now) {
      const advanced = old.advance(state.rollout, now);
      return { ...state, rollout: advanced.rollout, revisions: old.withHealthNoted(state.revisions, advanced) };
    },
    status: (state, now) => old.describePlacement("web", state.owner, old.advance(state.rollout, now)),
    submit(state, { removal, rollout: { onFailure, ...rollout }, ...spec }, survey, now) {
      const { content, ...settings } = old.checkPlacement("web", { ...spec, rollout });
      const submission = { ...settings, digest: old.canonicalJson(content), survey };
      return old.afterSubmission(state, { owner: { by: "person" } }, submission, now);
    },
    command,
    resubmit() {},
    undo: (state, to, _survey, now) => (to ? { refused: true } : command(state, "undo", now)),
    survey: (state, { clusters }, now) => ({ ...state, rollout: old.withClusters(state.rollout, clusters, now) }),
    remove: (state) => ({ ...state, rollout: old.deleting(state.rollout) }),
    removalFor: (_state, member) => member.leaving,
    sent: (state, sent, presence, now) => change(state, sent.id, (one) => old.afterSending(one, sent, presence, now)),
    replace: (state, member) => change(state, member.id, () => member),
    order(_state, member, pending) {
      const to = member?.leaving ? "remove" : member?.revision ? "apply" : pending ? "remove" : "wait";
      return { to, ticket: member?.ticket };
    },
    admit() {},
    report: (state, id, report, now) =>
      change(state, id, (one) => (one.leaving ? undefined : old.afterReport(one, report, now))),
    reopen: structuredClone,
  };
}

test.skipIf(!hasHistory)(`the model finds every kind of violation in the logic of ${COMMIT}`, async () => {
  const root = mkdtempSync(join(tmpdir(), "outrigger-model-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const paths = ["package.json", "src/kube", "src/protocol", "src/runtime", "durable-objects"];
  execFileSync("git", ["archive", "--output", join(root, "old.tar"), COMMIT, ...paths]);
  execFileSync("tar", ["-xf", "old.tar"], { cwd: root });
  symlinkSync(realpathSync("node_modules"), join(root, "node_modules"));
  const logic = await logicIn(root);

  const kinds = new Set();
  for (const { rollout, steps } of await fc.sample(scenario, { seed: 1, numRuns: 3000 })) {
    const world = new World(logic, rollout);
    for (const step of steps) world.perform(step);
    for (const violation of world.violations) kinds.add(violation.split(":")[0]);
  }
  expect([...kinds].sort()).toEqual([
    "ahead of its wave",
    "deletion without an order",
    "kept object lost",
    "revision not meant for it",
    "rolled back",
    "undo deleted what was there before",
    "undone revision",
  ]);
});
