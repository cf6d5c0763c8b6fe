import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as xset from "../../src/controllers/xset/index.ts";
import { Pod } from "../../src/kinds.ts";
import { startKubelet } from "../../src/testing/index.ts";
import { startApprover } from "../controllers/xset/approver.ts";
import { conditionOf, GATE, recordHistory, sidecar, sidecarOf } from "../controllers/xset/support.ts";
import { eventually } from "../support/eventually.ts";
import { scenarioEnvironment } from "../support/scenarios.ts";
import { exploreAndCount, LONG } from "./exploring.ts";

describe("xset", () => {
  let env;
  let approver;
  beforeAll(async () => {
    approver = await startApprover();
    const relay = { origins: [{ origin: approver.origin }] };
    env = await scenarioEnvironment("xset", { worker: "test/controllers/xset/worker.ts", kinds: xset.kinds, relay });
  });
  afterAll(() => Promise.all([env?.stop(), approver?.stop()]));
  const explore = (scenario) => exploreAndCount("xset", env, scenario);
  const { CollaSet, PodDecoration, PodTransitionRule } = xset;
  const web = (namespace) => ({ namespace, name: "web" });
  const labels = { app: "web" };
  const template = (tag) => ({
    metadata: { labels },
    spec: { containers: [{ name: "main", image: `registry.k8s.io/pause:${tag}` }] },
  });

  const isUpToDate = (pod) =>
    pod.metadata.deletionTimestamp ||
    (pod.spec.containers.every(({ image }, i) => pod.status.containerStatuses?.[i].image === image) &&
      conditionOf(pod, "Ready") === (conditionOf(pod, GATE) ?? "False"));

  /** The kubelet runs only while a step waits for it, so finished trials cost nothing. */
  async function runKubelet({ client, namespace }) {
    const kubelet = startKubelet(client, { namespace, intervalMs: 50 });
    const settled = async () => (await client.list(Pod, { namespace })).every(isUpToDate);
    await eventually(settled, { message: "the kubelet to report" }).toBeTruthy().finally(kubelet.stop);
  }
  async function serving(trial) {
    await runKubelet(trial);
    const { metadata, spec, status } = await trial.client.get(CollaSet, web(trial.namespace));
    return (
      status?.observedGeneration === metadata.generation &&
      [status.replicas, status.updatedAvailableReplicas].every((count) => count === spec.replicas) &&
      status.operatingReplicas === 0
    );
  }
  const create = (spec) => ({
    act: ({ client, namespace }) =>
      client.create(CollaSet, {
        metadata: web(namespace),
        spec: { selector: { matchLabels: labels }, template: template("3.9"), ...spec },
      }),
    until: serving,
    // Each template that is seen leaves a ControllerRevision.
    mustBeSeen: true,
  });
  const change = (spec) => ({
    act: ({ client, namespace }) => client.patch(CollaSet, web(namespace), { spec }),
    until: serving,
  });
  const remove = {
    act: ({ client, namespace }) => client.delete(CollaSet, web(namespace)),
    async until(trial) {
      await runKubelet(trial);
      return !(await trial.client.get(CollaSet, web(trial.namespace)));
    },
  };

  /** The values of lifecycle labels are times in nanoseconds. */
  function normalize({ metadata: { labels = {} } }) {
    for (const name of Object.keys(labels)) labels[name] = labels[name].replace(/^\d{19}$/, "<time>");
  }

  test("a set is created, updated in place, scaled in and deleted", LONG, () =>
    explore({
      steps: [
        create({ replicas: 1, updateStrategy: { podUpgradePolicy: "InPlaceIfPossible" } }),
        change({ template: template("3.10") }),
        change({ replicas: 0 }),
        remove,
      ],
      normalize,
    }),
  );

  test("a rollout under maxUnavailable: 1 never has two Pods out of service", LONG, async () => {
    const histories = new Map();
    const rules = [{ name: "one", availablePolicy: { maxUnavailableValue: 1 } }];
    const rollOut = {
      async act({ client, namespace }) {
        histories.set(namespace, await recordHistory(env, `/api/v1/namespaces/${namespace}/pods`));
        // The rule comes a moment before the change, so that a watch that lags may not have shown it yet.
        const spec = { selector: { matchLabels: labels }, rules };
        await client.create(PodTransitionRule, { metadata: web(namespace), spec });
        await client.patch(CollaSet, web(namespace), { spec: { template: template("3.10") } });
      },
      until: serving,
      mustBeSeen: true,
    };
    // The faults strike at the rollout's start, and at the writes that decide when the first Pod goes and the second may.
    const decisive = [
      "podtransitionrule-controller:patch:pods:[1-4]",
      "collaset-controller-stand-ins:patch:pods:[3-4]",
      "collaset-controller-stand-ins:patch:pods/status:1",
      "collaset-controller:(create|delete):pods:1",
    ];
    const check = async ({ namespace }) => expect((await histories.get(namespace).stop()).fewestAvailable).toBe(1);
    const passed = await explore({
      steps: [create({ replicas: 2, updateStrategy: { podUpgradePolicy: "Recreate" } }), rollOut, check],
      only: new RegExp(`^[a-z-]+:2(:[^:]+|:(${decisive.join("|")}))?$`),
      normalize,
    });
    if (process.env.OUTRIGGER_REPLAY) return;
    for (const write of decisive) expect(passed).toContainEqual(expect.stringMatching(write));
  });

  /** Those at a step and at the writes that decorations decide. The first scenario has the life cycle's and the set's. */
  function decorationFaults(steps) {
    const writes = [
      "poddecoration-controller:\\w+:(controllerrevisions|poddecorations)[^:]*:[12]",
      "collaset-controller:(create|delete):pods:1",
      "collaset-controller:patch:pods:2",
      "collaset-controller:update:resourcecontexts[^:]*:[12]",
    ];
    return new RegExp(`^[a-z-]+:${steps}(:[^:]+|:(${writes.join("|")}))?$`);
  }
  const side = (namespace) => ({ namespace, name: "side" });
  /** A step that is over once this many Pods serve with the PodDecoration's latest revision. */
  const decorating = (updated, act) => ({
    act,
    async until(trial) {
      const { metadata, status } = await trial.client.get(PodDecoration, side(trial.namespace));
      const isObserved = status?.observedGeneration === metadata.generation;
      return (await serving(trial)) && isObserved && status.updatedAvailablePods === updated;
    },
    mustBeSeen: true,
  });
  const decorate = (updated, spec) =>
    decorating(updated, ({ client, namespace }) =>
      client.create(PodDecoration, { metadata: side(namespace), spec: { selector: { matchLabels: labels }, ...spec } }),
    );

  test("a sidecar is added, updated in place and removed", LONG, () =>
    explore({
      steps: [
        create({ replicas: 1 }),
        decorate(1, sidecar("registry.k8s.io/side:1")),
        decorating(1, ({ client, namespace }) =>
          client.patch(PodDecoration, side(namespace), { spec: sidecar("registry.k8s.io/side:2") }),
        ),
        {
          act: ({ client, namespace }) => client.delete(PodDecoration, side(namespace)),
          until: async (trial) =>
            (await serving(trial)) && !(await trial.client.get(PodDecoration, side(trial.namespace))),
        },
      ],
      only: decorationFaults("[2-4]"),
      normalize,
    }),
  );

  test("a PodDecoration's partition never lets a second Pod be disrupted", LONG, () => {
    const histories = new Map();
    const canary = decorate(1, {
      ...sidecar("registry.k8s.io/side:1"),
      updateStrategy: { rollingUpdate: { partition: 1 } },
    });
    async function act(trial) {
      histories.set(trial.namespace, await recordHistory(env, `/api/v1/namespaces/${trial.namespace}/pods`));
      await canary.act(trial);
    }
    async function check({ client, namespace }) {
      expect(await histories.get(namespace).stop()).toMatchObject({ created: 1, deleted: 1, fewestAvailable: 1 });
      expect((await client.list(Pod, { namespace })).filter(sidecarOf)).toHaveLength(1);
    }
    return explore({
      steps: [create({ replicas: 2 }), { ...canary, act }, check],
      only: decorationFaults("2"),
      normalize,
    });
  });

  test("no Pod is updated until a webhook's task has approved it", LONG, () => {
    const imageIn = async ({ client, namespace }) =>
      (await client.list(Pod, { namespace }))[0].spec.containers[0].image;
    const early = new Set();
    const rollOut = {
      async act(trial) {
        const { client, namespace } = trial;
        let approved = false;
        const clientConfig = approver.answer(namespace, {
          ask: () => ({ success: true, poll: true, taskId: "task" }),
          async poll() {
            if (!approved && (await imageIn(trial)).endsWith("3.10")) early.add(namespace);
            approved = true;
            return { success: true, finished: true };
          },
        });
        const spec = { selector: { matchLabels: labels }, rules: [{ name: "ask", webhook: { clientConfig } }] };
        await client.create(PodTransitionRule, { metadata: web(namespace), spec });
        await client.patch(CollaSet, web(namespace), { spec: { template: template("3.10") } });
      },
      until: serving,
      mustBeSeen: true,
    };
    const check = ({ namespace }) =>
      expect([approver.polls(namespace).length > 0, early.has(namespace)]).toEqual([true, false]);
    return explore({
      steps: [create({ replicas: 1 }), rollOut, check],
      only: /^[a-z-]+:2(:[^:]+|:podtransitionrule-controller:.*)?$/,
      normalize(object) {
        normalize(object);
        // A request whose answer was lost is made again, and the history shows both.
        for (const state of object.status?.ruleStates ?? []) delete state.webhookStatus.history;
      },
    });
  });

  test("a Pod with a claim is replaced, and then lost", LONG, () => {
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim }];
    return explore({
      steps: [
        create({ replicas: 1, volumeClaimTemplates, updateStrategy: { podUpgradePolicy: "Replace" } }),
        { ...change({ template: template("3.10") }), mustBeSeen: true },
        {
          act: async ({ client, namespace }) => client.delete(Pod, (await client.list(Pod, { namespace }))[0]),
          until: serving,
        },
      ],
      normalize(object) {
        normalize(object);
        // A deleted claim stays until the controller manager takes its finalizer off, which the explorer does not await.
        return !(object.kind === "PersistentVolumeClaim" && object.metadata.deletionTimestamp);
      },
    });
  });
});
