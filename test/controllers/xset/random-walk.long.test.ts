// Users do not wait for one change to finish before they make the next. The edits are seeded, their timing is not.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isApiError } from "../../../src/index.ts";
import { Pod } from "../../../src/kinds.ts";
import { useEnvironment } from "./environment.ts";
import { CONTROLLER, claim, claimOf, container, idOf, nameOf, now, own, partition } from "./support.ts";

const cluster = useEnvironment();

const POLICIES = ["InPlaceIfPossible", "Recreate", "Replace"];
const EDITS = {
  scale: (web, n) => web.change({ replicas: 1 + (n % 5) }),
  // Every image is new, since going back to one that a Pod still runs would never settle.
  image: (web, _, __, i) => web.change(container({ image: `example.com/web:${i}` })),
  env: (web, n, _, i) => web.change(container({ image: `example.com/web:${i}`, env: [{ name: "N", value: `${n}` }] })),
  claim: (web, n) => web.change(claim(`${1 + (n % 2)}Gi`, { storageClassName: n % 3 ? "slow" : "fast" })),
  policy: (web, n) => web.change({ updateStrategy: { podUpgradePolicy: POLICIES[n % 3] } }),
  partition: (web, n) => web.change(partition(n % 4)),
  name: (web, _, pod) => web.change({ scaleStrategy: { podToDelete: [nameOf(pod)] } }),
  replace: (web, _, pod) => web.label(pod, { [own("to-replace")]: now() }),
  delete: (_, __, pod) => cluster.env.client.delete(Pod, pod),
  unready: (web, n) => web.kubelet({ ready: (pod) => idOf(pod) % 3 !== n % 4 }),
  fault(web, n) {
    const isSets = ({ controller, namespace }) => controller === CONTROLLER && namespace === web.namespace;
    let writes = 0;
    cluster.env.faults.onWrite((write) => isSets(write) && writes++ === n % 4, n % 3 ? "cut-off" : "lose-reply");
  },
};
const walks = await fc.sample(
  fc.array(fc.tuple(fc.constantFrom(...Object.keys(EDITS)), fc.nat(59)), { minLength: 25, maxLength: 25 }),
  {
    seed: 20261225,
    numRuns: 10,
    unbiased: true,
  },
);

test.concurrent.for(walks.map((walk, i) => [i, walk]))(
  "overlapping edits and faults converge: walk %i",
  { timeout: 300_000 },
  async ([, walk]) => {
    const web = await cluster.deploy(claim());
    const history = await web.history();
    for (const [i, [edit, n]] of walk.entries()) {
      const pods = await web.pods();
      const pod = pods[n % pods.length];
      try {
        if (pod) await EDITS[edit](web, n, pod, i);
      } catch (error) {
        if (!isApiError(error, "NotFound")) throw error;
      }
      if (n % 2) await cluster.env.reconcile(CONTROLLER, web.key);
    }

    web.kubelet({});
    await web.change({ ...partition(0), scaleStrategy: { podToDelete: null } });
    try {
      await web.converged();
    } catch (error) {
      // The timing that led here will be hard to repeat, so the failure must show what the set was left with.
      const left = (await web.pods()).map(({ metadata: { name, labels } }) => ({ name, labels }));
      console.log(JSON.stringify({ walk, pods: left, entries: await web.entries(), status: await web.status() }));
      throw error;
    }
    await web.rest();
    const pods = await web.converged();
    expect((await web.rest()).writes).toEqual([]);
    expect((await history.stop()).sharedIds).toEqual([]);

    const entries = await web.entries();
    expect(entries.map(({ id }) => id)).toEqual(pods.map(idOf));
    expect(entries.flatMap(({ data }) => Object.keys(data)).filter((key) => /^(Replace|ScaleIn)/.test(key))).toEqual(
      [],
    );
    expect((await web.claims()).map(nameOf)).toEqual(expect.arrayContaining(pods.map(claimOf)));
  },
);
