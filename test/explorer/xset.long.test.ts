import { describe, test } from "vitest";
import * as xset from "../../src/controllers/xset/index.ts";
import { Pod } from "../../src/kinds.ts";
import { startKubelet, waitFor } from "../../src/testing/index.ts";
import { LONG, useExplorer } from "./exploring.ts";

describe("xset", () => {
  const explore = useExplorer("xset", xset.kinds);
  const { CollaSet } = xset;
  const web = (namespace) => ({ namespace, name: "web" });
  const labels = { app: "web" };
  const template = (tag) => ({
    metadata: { labels },
    spec: { containers: [{ name: "main", image: `registry.k8s.io/pause:${tag}` }] },
  });

  const isUpToDate = ({ metadata, spec, status }) =>
    metadata.deletionTimestamp || status.containerStatuses?.[0].image === spec.containers[0].image;

  /** The kubelet runs only while a step waits for it, so finished trials cost nothing. */
  async function serving({ client, namespace }) {
    const kubelet = startKubelet(client, { namespace, intervalMs: 50 });
    const settled = async () => (await client.list(Pod, { namespace })).every(isUpToDate);
    await waitFor("the kubelet to report", settled).finally(kubelet.stop);
    const { metadata, spec, status } = await client.get(CollaSet, web(namespace));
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
  const remove = ({ client, namespace }) => client.delete(CollaSet, web(namespace));

  /** The values of lifecycle labels are times in nanoseconds. */
  function normalize({ metadata: { labels = {} } }) {
    for (const name of Object.keys(labels)) labels[name] = labels[name].replace(/^\d{19}$/, "<time>");
  }

  test("a set is created, updated in place, scaled in and deleted", LONG, () =>
    explore({
      steps: [
        create({ replicas: 2, updateStrategy: { podUpgradePolicy: "InPlaceIfPossible" } }),
        change({ template: template("3.10") }),
        change({ replicas: 0 }),
        remove,
      ],
      normalize,
    }),
  );

  test("a Pod is recreated for an update", LONG, () =>
    explore({
      steps: [
        create({ replicas: 1, updateStrategy: { podUpgradePolicy: "Recreate" } }),
        change({ template: template("3.10") }),
      ],
      faults: ["cut-off"],
      normalize,
    }),
  );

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
      normalize,
    });
  });
});
