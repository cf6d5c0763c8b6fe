// A placement among any number of clusters, whose hubs are left out: each would hold files open in local workerd.
import { type PlacementBinding, placementOf } from "../../durable-objects/placement/binding.ts";
import { createOperator } from "../../src/index.ts";
import { checkPlacement } from "../../src/placements/model/check.ts";
import { sourceOf } from "../../src/placements/model/owner.ts";

const OWNER = { by: "person" } as const;
const CLUSTER_HUB = { getByName: () => ({ assign: async () => "connected" }) };

const { durableObjects } = createOperator({ controllers: [] });
export const { Reconciler, ClusterHub, Fleet } = durableObjects;

export class Placement extends durableObjects.Placement {
  constructor(ctx: DurableObjectState, env: object) {
    super(ctx as never, { ...env, CLUSTER_HUB } as never);
  }
}

type Stub = ReturnType<typeof placementOf>;

async function report(placement: Stub, cluster: number, health: "healthy" | "progressing"): Promise<void> {
  const order = await placement.checkIn(sourceOf(OWNER), `c${cluster}`, false, "bench");
  if (order.to !== "apply") throw new Error(`c${cluster} was told to ${order.to}`);
  await placement.report(sourceOf(OWNER), `c${cluster}`, { ticket: order.known.ticket, health });
}

/** Every cluster but the first finishes, so that the rollout stays under way. */
async function place(placement: Stub, size: number): Promise<void> {
  const { settings, content } = checkPlacement("bench", { clusters: {}, rollout: { deadline: "1h" }, objects: [] });
  const clusters = Array.from({ length: size }, (_, i) => ({ id: `c${i}`, labels: {}, enrolledAt: 1 }));
  const submission = { settings, content: JSON.stringify(content), digest: "bench", size: 1, objects: 0 };
  await placement.submit({ owner: OWNER }, { ...submission, survey: { version: 1, clusters } });
  for (let i = 0; i < size; i++) await report(placement, i, i === 0 ? "progressing" : "healthy");
}

export default {
  async fetch(request: Request, env: PlacementBinding): Promise<Response> {
    const { size, reports } = await request.json<{ size: number; reports?: number }>();
    const placement = placementOf(env, `among-${size}`);
    if (reports === undefined) await place(placement, size);
    for (let i = 0; i < (reports ?? 0) / 2; i++) {
      // A prime step spreads the reports over the fleet.
      const cluster = 1 + ((i * 7919) % (size - 1));
      await report(placement, cluster, "progressing");
      await report(placement, cluster, "healthy");
    }
    return Response.json({ healthy: reports === undefined ? (await placement.summary())?.healthy : undefined });
  },
};
