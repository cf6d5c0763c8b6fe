import { expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { placementController } from "../../src/placements/controller/controller.ts";
import { placementsExtension } from "../../src/placements/extension.ts";
import { ASSIGNMENTS } from "../../src/placements/protocol/names.ts";
import { virtualEntry } from "../../src/relay/cache/virtual-objects.ts";
import { encodeSnapshot } from "../../src/relay/run/snapshot.ts";
import { runAlone } from "../runtime/fake-relay.ts";

const content = JSON.stringify({ objects: [], patches: [], statusKinds: [] });
const terms = { orderedAt: 1, keep: [], undone: [] };
const ORDERS = {
  apply: {
    to: "apply",
    revision: { number: 1, createdAt: 1 },
    terms,
    digest: "empty",
    content,
    cluster: { id: "one", labels: {} },
    known: { ticket: 1, health: "progressing" },
  },
  remove: { to: "remove", known: { ticket: 1, health: "progressing" }, terms, touched: true },
};

/** Runs the built-in controller with these lists in its delivery. `told` is what it then tells the placement. */
async function run(order, queries, answer) {
  const entry = virtualEntry(ASSIGNMENTS, "web", 1, { stamp: 1, recordNamespace: "default" });
  const lists = new Map(queries.map((query) => [query, []]));
  const told = [];
  const host = {
    identity: async () => "worker",
    dependents: async () => [],
    checkIn: async () => order,
    report: async ({ health }) => told.push(health),
    unassign: async () => told.push("unassigned"),
  };
  const report = await runAlone(placementController, {
    answer,
    snapshot: encodeSnapshot({ state: "present", entry }, lists, [], new Set(queries)),
    extension: placementsExtension(() => ({ assignment: () => host })),
  });
  return { ...report, told };
}

test.for([
  ["apply", ["healthy"]],
  ["remove", ["healthy", "unassigned"]],
])("a delivery that holds all that an order to %s needs counts only if the relay confirms it", async ([to, told]) => {
  const [{ query }] = (await run(ORDERS[to], [])).sent;
  expect(query.resource.plural).toBe(ConfigMap.plural);
  expect(await run(ORDERS[to], [query])).toMatchObject({ sent: [{ op: "confirm" }], watched: [query], told });
  const replayed = await run(ORDERS[to], [query], () => ({ head: { fenced: true } }));
  expect(replayed).toMatchObject({ outcome: "lost", told: [] });
});
