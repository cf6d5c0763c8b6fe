import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { problemsOf, setDefaults } from "../../../src/controllers/xset/collaset/admission.ts";
import { advance, wantsTraffic } from "../../../src/controllers/xset/operations/phases.ts";
import { setGate } from "../../../src/controllers/xset/operations/traffic.ts";
import { decide } from "../../../src/controllers/xset/rules/decide.ts";
import { annotationOf, hasPassed } from "../../../src/controllers/xset/rules/verdict.ts";

const GATE = "pod.kusionstack.io/service-ready";
const AVAILABLE = "podopslifecycle.kusionstack.io/service-available";
const label = (step, id = "collaset") => `${step}.podopslifecycle.kusionstack.io/${id}`;
const conditionOf = (pod, type) => pod.status.conditions.find((condition) => condition.type === type)?.status;
const stepsOn = (pod) =>
  Object.keys(pod.metadata.labels)
    .flatMap((name) => name.match(/^(.*)\.podopslifecycle/)?.[1] ?? [])
    .sort();

function podAt(steps, { name = "web", open = true, gated = true, labels = {}, ...metadata } = {}) {
  const status = open ? "True" : "False";
  const own = steps.map((step) => [label(step), step.endsWith("operation-type") ? "update" : "1"]);
  return {
    metadata: {
      name,
      labels: {
        "kusionstack.io/control": "true",
        ...(open && { [AVAILABLE]: "1" }),
        ...Object.fromEntries(own),
        ...labels,
      },
      ...metadata,
    },
    spec: { readinessGates: gated ? [{ conditionType: GATE }] : undefined },
    status: { conditions: [{ type: "Ready", status }, ...(gated ? [{ type: GATE, status }] : [])] },
  };
}
const ASKED = ["operating", "operation-type"];

/** Plays the controller and the kubelet until they have nothing left to do. */
function settle(pod, passes = () => true) {
  for (let round = 0; round < 4; round++) {
    advance(pod, passes);
    if (wantsTraffic(pod) !== undefined) setGate(pod, wantsTraffic(pod));
    pod.status.conditions[0].status = conditionOf(pod, GATE) ?? "True";
  }
  return pod;
}

describe("the phases of an operation", () => {
  test("leave is granted only once the kubelet has seen the gate closed, with the labels that upstream demands", () => {
    const pod = podAt(ASKED);
    advance(pod, () => true);
    advance(pod, () => true);
    expect(stepsOn(pod)).toEqual(["operating", "operation-permission", "operation-type", "pre-checked", "preparing"]);
    expect(pod.metadata.labels).not.toHaveProperty([AVAILABLE]);
    setGate(pod, wantsTraffic(pod));
    advance(pod, () => true);
    expect([conditionOf(pod, GATE), conditionOf(pod, "Ready")]).toEqual(["False", "True"]);
    expect(stepsOn(pod)).not.toContain("operate");
    pod.status.conditions[0].status = "False";
    advance(pod, () => true);
    expect(stepsOn(pod)).toEqual(["operate", "operating", "operation-permission", "operation-type", "pre-checked"]);
  });

  test("a Pod serves while it waits for the rules", () => {
    const pod = settle(podAt(ASKED), () => false);
    expect(stepsOn(pod)).toEqual(["operating", "operation-type", "pre-check"]);
    expect([conditionOf(pod, GATE), AVAILABLE in pod.metadata.labels]).toEqual(["True", true]);
  });

  test("a Pod that was made without the gate only loses its label", () => {
    const pod = settle(podAt(ASKED, { gated: false }));
    expect(stepsOn(pod)).toContain("operate");
    expect([conditionOf(pod, GATE), AVAILABLE in pod.metadata.labels]).toEqual([undefined, false]);
  });

  test.each([
    [[...ASKED, "pre-checked", "preparing", "undo-operation-type"]],
    [["operation-type", "pre-checked", "operate"]],
    [["operated", "done-operation-type", "post-check"]],
    [["operated", "done-operation-type", "post-checked", "completing"]],
    [[]],
  ])("a Pod that was taken over with a closed gate, at %j, returns to service", (steps) => {
    const pod = settle(podAt(steps, { open: false, labels: { [label("operation-permission", "update")]: "1" } }));
    expect([stepsOn(pod), conditionOf(pod, "Ready"), AVAILABLE in pod.metadata.labels]).toEqual([[], "True", true]);
  });

  test("what is left of one operation does not let the next past the rules", () => {
    const pod = settle(podAt([...ASKED, "pre-checked", "operated", "post-checked"], { open: false }), () => false);
    expect(stepsOn(pod)).toEqual(["operating", "operation-type", "pre-check"]);
  });

  test("a Pod stays out until its last operation ends", () => {
    const deletion = { [label("operating", "pod-delete")]: "1", [label("operate", "pod-delete")]: "1" };
    expect(conditionOf(settle(podAt(["operate"], { open: false, labels: deletion })), GATE)).toBe("False");
  });

  test.each([
    [{ labels: { "podopslifecycle.kusionstack.io/stay-offline": "1" } }],
    [{ annotations: { "pod.kusionstack.io/available-conditions": "{" } }],
  ])("%j keeps a Pod from becoming available", (metadata) => {
    expect(settle(podAt([], { open: false, ...metadata })).metadata.labels).not.toHaveProperty([AVAILABLE]);
  });
});

describe("a rule's verdicts", () => {
  const ruleOf = (rules, name = "rule", spec = {}) => ({ metadata: { name }, spec: { selector: {}, rules, ...spec } });
  const limit = (availablePolicy, more = {}) => ({ name: "limit", availablePolicy, ...more });
  const waiting = (count, options = {}) =>
    Array.from({ length: count }, (_, i) => podAt([...ASKED, "pre-check"], { name: `web-${i}`, ...options }));
  const verdicts = (rule, pods, more = {}) => [...decide({ rule, others: [], pods, missing: 0, ...more }).values()];
  const passes = (...args) => verdicts(...args).filter(({ stage, passed }) => stage === "PreCheck" && passed).length;
  const one = ruleOf([limit({ maxUnavailableValue: 1 })]);

  test.each([
    [{ maxUnavailableValue: 0 }, 0],
    [{ maxUnavailableValue: 2 }, 2],
    [{ maxUnavailableValue: "25%" }, 2],
    [{ minAvailableValue: 4 }, 1],
    [{ minAvailableValue: "50%" }, 3],
    [{ maxUnavailableValue: 3, minAvailableValue: 3 }, 2],
  ])("%j lets %i of five pass", (policy, count) => {
    expect(passes(ruleOf([limit(policy)]), waiting(5))).toBe(count);
  });

  test("a Pod that is missing, terminating or not ready uses up the limit", () => {
    expect(passes(one, waiting(2), { missing: 1 })).toBe(0);
    expect(passes(one, [...waiting(2), podAt([], { deletionTimestamp: "now" })])).toBe(0);
    expect(passes(one, [...waiting(2), podAt([], { open: false })])).toBe(0);
  });

  test("a finished Pod, a starting replacement and a ready Pod of another workload do not", () => {
    const failed = { ...podAt([], { open: false }), status: { phase: "Failed" } };
    const replacement = podAt([], {
      open: false,
      labels: { "collaset.kusionstack.io/replace-pair-origin-name": "web-0" },
    });
    const foreign = { ...podAt([]), metadata: { name: "other" } };
    expect(passes(one, [...waiting(2), failed, replacement, foreign])).toBe(1);
  });

  test("Pods that do not serve pass whatever the limit", () => {
    expect(passes(one, waiting(3, { open: false }))).toBe(3);
  });

  test("a check is passed over if it is disabled, filtered out or skipped", () => {
    const none = (more) => ruleOf([limit({ maxUnavailableValue: 0 }, more)]);
    const skip = { "podtransitionrule.kusionstack.io/skip-rule-conditions": '{"skipRules":["limit"]}' };
    expect(passes(none({ disabled: true }), waiting(2))).toBe(2);
    expect(passes(none({ filter: { labelSelector: { matchLabels: { tier: "db" } } } }), waiting(2))).toBe(2);
    expect(passes(none(), waiting(2, { annotations: skip }))).toBe(2);
  });

  test.each([
    [{ name: "ask", webhook: {}, stage: "PostCheck" }, {}, "clientConfig.url"],
    [limit({ maxUnavailableValue: 1 }, { conditions: ["update"] }), {}, "conditions"],
    [limit({ maxUnavailableValue: 1, maxUnavailablePolicy: {} }), {}, "adaptive"],
    [limit({ maxUnavailableValue: 1 }, { stage: "Before" }), {}, '"Before"'],
    [limit({ maxUnavailableValue: "1" }), {}, "neither a count"],
    [limit({ minAvailableValue: -1 }), {}, "neither a count"],
    [limit({}), {}, "needs"],
    [{ name: "empty" }, {}, "neither an availablePolicy"],
    [{ labelCheck: { requires: { matchExpressions: [{ key: "a", operator: "Near" }] } } }, {}, "malformed"],
    [limit({ maxUnavailableValue: 1 }), { selector: undefined }, "spec.selector is required"],
  ])("%j with %j cannot be evaluated, and blocks", (check, spec, words) => {
    expect(verdicts(ruleOf([check], "rule", spec), waiting(1))).toMatchObject([
      { passed: false, rejectInfo: [{ reason: expect.stringContaining(words) }] },
    ]);
  });

  test("no pass is spent on a Pod that another rule holds back", () => {
    const approval = ruleOf([{ labelCheck: { requires: { matchLabels: { approved: "yes" } } } }], "z");
    const pods = waiting(2);
    pods[1].metadata.labels.approved = "yes";
    expect(verdicts(one, pods, { others: [approval] }).map(({ passed }) => passed)).toEqual([false, true]);
  });

  test("a rule with a long name still has an annotation of its own", () => {
    const names = ["a", "b"].map((end) => annotationOf({ metadata: { name: "x".repeat(200) + end } }).split("/")[1]);
    expect(names.map(({ length }) => length)).toEqual([63, 63]);
    expect(names[0]).not.toBe(names[1]);
  });

  test("two rules keep the limit and finish, in any order, with stale views and runs that are cut off", async () => {
    const rules = [ruleOf([limit({ maxUnavailableValue: 2 })], "a"), ruleOf([limit({ maxUnavailableValue: 1 })], "b")];
    const moves = fc.array(fc.tuple(fc.nat(2), fc.nat(50), fc.nat(4)), { maxLength: 150, size: "max" });
    const property = fc.property(moves, (script) => {
      // Every version of the Pods. A rule may see any of them since its own last write.
      const versions = [waiting(4).map((pod) => ({ ...pod, updated: false }))];
      const ownWrite = [0, 0];
      const write = (i, change) => {
        const pod = structuredClone(versions.at(-1)[i]);
        change(pod);
        versions.push(versions.at(-1).with(i, pod));
        expect(versions.at(-1).filter((p) => !(AVAILABLE in p.metadata.labels)).length).toBeLessThan(2);
      };
      const runRule = (r, lag, writes) => {
        const pods = versions[Math.max(ownWrite[r], versions.length - 1 - lag)];
        const decided = decide({ rule: rules[r], others: [rules[1 - r]], pods, missing: 0 });
        for (const [i, pod] of [...pods.entries()].reverse().slice(0, writes)) {
          if (pod !== versions.at(-1)[i]) continue;
          write(i, ({ metadata }) => {
            metadata.annotations = {
              ...metadata.annotations,
              [annotationOf(rules[r])]: JSON.stringify(decided.get(pod)),
            };
          });
          ownWrite[r] = versions.length - 1;
        }
      };
      const runPod = (i) =>
        write(i, (pod) => {
          if (label("operate") in pod.metadata.labels) pod.updated = delete pod.metadata.labels[label("operating")];
          settle(pod, (stage) => stage === "PostCheck" || rules.every((rule) => hasPassed(pod, rule, stage)));
        });

      for (const [who, n, writes] of script) who === 2 ? runPod(n % 4) : runRule(who, n % 6, writes);
      for (let round = 0; round < 12; round++) {
        for (const r of [1, 0]) runRule(r, 0, 4);
        for (const i of [0, 1, 2, 3]) runPod(i);
      }
      expect(versions.at(-1).map(({ updated }) => updated)).toEqual([true, true, true, true]);
    });
    await fc.assert(property, { seed: 20261226, numRuns: 60 });
  });
});

describe("admitting a CollaSet", () => {
  const main = { name: "main", image: "a" };
  const setOf = (spec = {}, pod = {}) => ({
    spec: { selector: {}, template: { spec: { containers: [main], ...pod } }, ...spec },
  });

  test("defaults leave a rollout by label as it is", () => {
    const set = setOf({ updateStrategy: { rollingUpdate: { byLabel: {} } }, namingStrategy: {} });
    setDefaults(set);
    expect(set.spec.updateStrategy).toEqual({ podUpgradePolicy: "InPlaceIfPossible", rollingUpdate: { byLabel: {} } });
    expect(set.spec.namingStrategy).toEqual({ podNamingSuffixPolicy: "Random" });
  });

  test("a mount may name a claim template", () => {
    const containers = [{ ...main, volumeMounts: [{ name: "data", mountPath: "/data" }] }];
    expect(problemsOf(setOf({ volumeClaimTemplates: [{ metadata: { name: "data" } }] }, { containers }))).toEqual([]);
    expect(problemsOf(setOf({}, { containers }))).toEqual(["no volume or claim template is named data"]);
  });

  test.each([
    [{ scaleStrategy: { podToDelete: ["a"], podToExclude: ["a"] } }, {}, "a is in more than one"],
    [{ volumeClaimTemplates: [{}] }, {}, "needs a metadata.name"],
    [{}, { containers: "main" }, "at least one container"],
    [{}, { containers: [{ name: "main" }] }, "needs an image"],
    [{}, { initContainers: [main] }, "two containers are named main"],
  ])("%j with the Pod %j is refused", (spec, pod, words) => {
    expect(problemsOf(setOf(spec, pod))).toEqual([expect.stringContaining(words)]);
  });
});
