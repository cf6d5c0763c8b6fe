import { describe, expect, test } from "vitest";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { ASSIGNMENTS } from "../../src/placements/protocol/names.ts";
import { noteAssignments } from "../../src/placements/relay/assignments.ts";
import { checkConsent } from "../../src/placements/relay/consent.ts";
import { VirtualObjects } from "../../src/relay/cache/virtual-objects.ts";
import { systemClock } from "../../src/relay/clock.ts";
import { RunWatches } from "../../src/relay/controller/run-watches.ts";

describe("the target's owner consents, whatever the Worker sends", () => {
  const write = (resource, namespace, name) => ({ op: "write", resource, namespace, name });
  const consent = { acceptPlacementsFrom: ["hub"], placementKinds: ["secrets"] };
  test.for([
    [{}, "web", { op: "read" }, "does not accept placements from admin"],
    [consent, "web", { op: "discover" }, "does not accept placements from admin"],
    [consent, "web@other", write(Secret, "shop", "a"), "does not accept placements from other"],
    [consent, "web@hub", write(Secret, "shop", "a"), undefined],
    [consent, "web@hub", write(ConfigMap, "default", "applyset.placement.web.hub"), undefined],
    [consent, "web@hub", write(ConfigMap, "default", "applyset.placement.web"), "may write only secrets"],
    [consent, "web@hub", write(ConfigMap, "shop", "applyset.placement.web.hub"), "may write only secrets"],
  ])("case %#", ([given, key, call, refusal]) => {
    const attempt = expect(() => checkConsent(given, key, call));
    if (refusal) attempt.toThrow(refusal);
    else attempt.not.toThrow();
  });
});

test("the hub's whole list wakes only the keys whose stamp has changed", () => {
  const objects = new VirtualObjects();
  const changes = [];
  objects
    .addTo({})
    .acquire({ resource: ASSIGNMENTS }, { onChange: ({ type, entry }) => changes.push(`${type} ${entry.name}`) });
  const tell = (stamps) =>
    noteAssignments(
      objects,
      {},
      { complete: true, set: Object.entries(stamps).map(([name, stamp]) => ({ name, stamp })) },
    );
  tell({});
  tell({ a: 1, b: 1, c: 1 });
  tell({ a: 1, b: 2 });
  expect(changes).toEqual(["create a", "create b", "create c", "delete c", "update b"]);
});

describe("drift is repaired by watches", () => {
  function stage(watch) {
    const state = { acquired: 0, woken: [], subscriber: undefined };
    const shared = { read: () => [], release: () => state.acquired--, ...watch };
    const cache = {
      acquire(_selection, subscriber) {
        state.acquired++;
        state.subscriber = subscriber;
        return shared;
      },
    };
    const watches = new RunWatches({
      cache,
      clock: systemClock,
      onChanged: (key) => state.woken.push(key),
      onProgress() {},
    });
    const query = (set) => ({ resource: ConfigMap, labels: [{ key: "set", operator: "In", values: [set] }] });
    return { state, shared, watches, read: (key) => watches.read(key, key, query(key), []) };
  }

  test("sets share a watch, a change wakes only the set that it concerns, and the last to leave ends the watch", async () => {
    const { state, watches, read } = stage({ status: "synced" });
    await Promise.all([read("a"), read("b")]);
    state.subscriber.onChange({ type: "update", via: "watch", entry: { labels: {} }, old: { labels: { set: "b" } } });
    expect([state.acquired, state.woken]).toEqual([1, ["b"]]);
    watches.releaseKeys((key) => key === "a");
    watches.releaseUnused("b", []);
    expect(state.acquired).toBe(1);
    watches.beginRun("b");
    const delivered = [...watches.answers("b", "b")].map(([query]) => query);
    watches.releaseUnused("b", delivered);
    expect(state.acquired).toBe(1);
    watches.beginRun("b");
    watches.releaseUnused("b", []);
    expect(state.acquired).toBe(0);
  });

  test("a key that was answered before the watch could list runs again once it has", async () => {
    const { state, shared, read } = stage({ status: "syncing", problem: { type: "forbidden" } });
    await read("a");
    state.subscriber.onProgress();
    expect(state.woken).toEqual([]);
    shared.status = "synced";
    state.subscriber.onProgress();
    state.subscriber.onProgress();
    expect(state.woken).toEqual(["a"]);
  });
});
