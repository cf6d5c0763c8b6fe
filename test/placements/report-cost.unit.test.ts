// All that a placement's Durable Object does for a cluster, on storage and hubs in memory.
import { expect, test } from "vitest";
import { CheckIns } from "../../durable-objects/placement/check-ins.ts";
import { Driver } from "../../durable-objects/placement/driver.ts";
import { Intake } from "../../durable-objects/placement/intake.ts";
import { checkPlacement } from "../../src/placements/model/check.ts";

const OWNER = { by: "controller", cluster: "c0", key: { controller: "placer", name: "a" } };

function placementAmong(size, rollout) {
  const rows = new Map();
  const cost = { members: new Set(), rows: 0, calls: 0 };
  const kv = {
    get: (key) => rows.get(key),
    put(key, value) {
      if (key.startsWith("member/")) cost.rows++;
      rows.set(key, value);
    },
    list: ({ prefix }) => (prefix.startsWith("content/") ? [[prefix, rows.get(`${prefix}000`)]] : []),
  };
  const hub = { assign: async () => ++cost.calls && "connected", ask: async () => ({ text: "" }) };
  const driver = new Driver("web", { kv, setAlarm() {}, deleteAlarm() {} }, { CLUSTER_HUB: { getByName: () => hub } });
  const checkIns = new CheckIns(driver);
  const { settings, content } = checkPlacement("web", { clusters: {}, rollout, objects: [] });
  const clusters = Array.from({ length: size }, (_, i) => ({
    id: `c${i}`,
    labels: { last: `${i === size - 1}` },
    enrolledAt: 1,
  }));
  const submission = { settings, content: JSON.stringify(content), digest: "a", size: 1, objects: 0 };
  new Intake(driver).submit(
    { owner: OWNER },
    { ...submission, survey: { version: 1, clusters }, surveyedKeys: ["last"] },
  );

  function report(id, health) {
    const { known } = checkIns.checkIn("c0", id, false, "worker");
    checkIns.report("c0", id, { ticket: known.ticket, health });
  }
  async function finish(count) {
    for (let i = 0; i < count; i++) {
      if (driver.state.rollout.members.get(`c${i}`).send) await driver.ring();
      report(`c${i}`, "healthy");
    }
  }
  /**
   * What a report and the alarm after it cost. `members` counts those of which any field is read. A tally reads every
   * member when it is first asked for, so another report goes before.
   */
  async function costOf(before, [id, health]) {
    await driver.ring();
    const get = (member, field) => cost.members.add(member.id) && member[field];
    driver.change((last) => ({ ...last, members: last.members.map((member) => new Proxy(member, { get })) }));
    report(...before);
    await driver.ring();
    Object.assign(cost, { members: new Set(), rows: 0, calls: 0 });
    report(id, health);
    await driver.ring();
    return { ...cost, members: cost.members.size, phase: driver.phase };
  }
  return { finish, costOf };
}

const FIRST = { matchLabels: { last: "false" } };

const LAST_WAITS = (size) => size - 1;

test.for([
  ["that frees a place", { maxConcurrent: 20 }, () => 20, "healthy", ["c21", "healthy"], "progressing"],
  ["in a halted rollout", { maxConcurrent: 20 }, () => 20, "failed", ["c5", "failed"], "halted"],
  ["in a wave that soaks", { waves: [FIRST], soak: "1h" }, LAST_WAITS, "healthy", ["c21", "healthy"], "soaking"],
  ["before an approval", { waves: [FIRST, { approval: true }] }, LAST_WAITS, "healthy", ["c21", "healthy"], "approval"],
  ["in a settled placement", undefined, (size) => size, "progressing", ["c21", "progressing"], "progressing"],
])("a report %s costs as much among 3,000 clusters as among 100", async ([, rollout, finished, first, next, phase]) => {
  const costs = [];
  for (const size of [100, 3000]) {
    const placement = placementAmong(size, rollout);
    await placement.finish(finished(size));
    costs.push(await placement.costOf(["c20", first], next));
  }
  expect(costs[1]).toEqual(costs[0]);
  expect(costs[0].phase).toBe(phase);
  // Those that change, and their neighbours in the tree.
  expect(costs[0].members).toBeGreaterThan(0);
  expect(costs[0].members).toBeLessThanOrEqual(8);
});
