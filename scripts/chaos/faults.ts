import { isApiError } from "../../src/kube/errors.ts";
import { resourceName } from "../../src/kube/kind.ts";
import { installCrds } from "../../src/testing/manifests.ts";
import { CLUSTERS, type Cluster, type ClusterId } from "./cluster.ts";
import { Ticket } from "./controllers.ts";
import { eventually } from "./patience.ts";
import type { Platform } from "./platform.ts";
import { pick, seeded } from "./random.ts";

export interface Target extends Cluster {
  platform: Platform;
  clusters: readonly Cluster[];
  /** In [0, 1), for the fault's own choices. */
  roll: number;
}

export interface FaultKind {
  name: string;
  /** How many of every 1,000 faults. Those that take a part down for seconds are rare, or little would ever run. */
  share: number;
  /** Faults that need the same part take turns. All others overlap. */
  part?: "workerd" | "relay" | "server" | "link" | "watches" | "token" | "crd";
  only?: ClusterId;
  /** Awaited before the fault takes its turn. */
  after?(target: Target): Promise<unknown>;
  /** Resolves only once the fault has really struck. */
  strike(target: Target): Promise<unknown>;
}

const compact = ({ controlPlane }: Target) =>
  eventually("etcd to compact", () => controlPlane.compact().then(() => true));
const bindingOf = (roll: number) => (roll < 0.5 ? "RECONCILER" : "CLUSTER_HUB");

export const FAULTS: readonly FaultKind[] = [
  { name: "kill -9 relay", share: 15, part: "relay", only: "replicated", strike: ({ relays }) => relays.killActive() },
  { name: "kill -9 workerd", share: 8, part: "workerd", strike: ({ platform }) => platform.kill() },
  {
    name: "kill -9 API server",
    share: 6,
    part: "server",
    strike: ({ controlPlane }) => controlPlane.killApiServer().then(controlPlane.startApiServer),
  },
  {
    name: "redeploy",
    share: 4,
    part: "workerd",
    // A deploy offers every object again, which would repair a lost change before it was noticed.
    after: ({ clusters }) => Promise.all(clusters.map(({ workload }) => workload.caughtUp())),
    strike: ({ platform }) => platform.redeploy(),
  },
  { name: "tunnel cut", share: 60, part: "link", strike: ({ link, roll }) => link.upset("cut", roll < 0.5) },
  { name: "tunnel half-open", share: 8, part: "link", strike: ({ link }) => link.upset("half-open", false) },
  { name: "tunnel answers pings only", share: 6, part: "link", strike: ({ link }) => link.upset("pings-only", false) },
  {
    name: "etcd compaction",
    share: 70,
    part: "watches",
    strike: (target) =>
      target.gate.blind(async () => {
        await target.workload.edit();
        await compact(target);
        return undefined;
      }),
  },
  {
    name: "429 with Retry-After",
    share: 230,
    strike: ({ gate, roll }) => gate.throttle(Math.ceil(8 * roll ** 3) || 1),
  },
  {
    name: "overloaded Durable Object",
    share: 140,
    strike: ({ platform, id, roll }) => platform.trap({ fault: "overloaded", cluster: id, binding: bindingOf(roll) }),
  },
  {
    name: "retryable Durable Object error",
    share: 270,
    strike: ({ platform, id, roll }) =>
      platform.trap({ fault: "retryable", cluster: id, binding: bindingOf(roll), delivered: roll % 0.5 < 0.35 }),
  },
  {
    name: "lost alarm",
    share: 45,
    // If its relay died too, and its object went unseen, nothing would be left that knew of the key.
    only: "steady",
    strike: ({ platform, id }) => platform.trap({ fault: "lost-alarm", cluster: id }),
  },
  { name: "token rotated", share: 60, part: "token", strike: ({ account }) => account.rotate() },
  { name: "CRD removed and put back", share: 8, part: "crd", strike: replaceCrd },
  {
    name: "object re-created unseen",
    share: 70,
    part: "watches",
    strike: ({ gate, workload }) => gate.blind(workload.recreate),
  },
];

async function replaceCrd({ api, workload }: Target): Promise<void> {
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${resourceName(Ticket)}`;
  workload.hasTickets = false;
  const isGone = (method?: "DELETE"): Promise<boolean> =>
    api.request({ method, path }).then(
      () => false,
      (error: unknown) => isApiError(error, "NotFound") || Promise.reject(error),
    );
  await eventually("the CRD to be deleted", () => isGone("DELETE").then(() => true));
  await eventually("every Ticket to be finalized, so that the CRD can go", isGone);
  await eventually("the CRD to return", () => installCrds(api, [Ticket]).then(() => true));
  workload.hasTickets = true;
}

export interface PlannedFault {
  kind: FaultKind;
  cluster: ClusterId;
  roll: number;
}

/** One fault of each kind, and the rest by their shares, in a shuffled order. */
export function planFaults(seed: number, count: number): PlannedFault[] {
  const random = seeded(seed, "plan");
  const urn = FAULTS.flatMap((kind) => Array<FaultKind>(kind.share).fill(kind));
  return Array.from({ length: count }, (_, i) => {
    const kind = FAULTS[i] ?? (pick(random, urn) as FaultKind);
    return { kind, cluster: kind.only ?? (pick(random, CLUSTERS) as ClusterId), roll: random(), place: random() };
  }).sort((a, b) => a.place - b.place);
}
