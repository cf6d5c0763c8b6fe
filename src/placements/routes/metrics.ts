import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import type { MetricFamilies } from "../../protocol/reports.ts";
import { gauge, type Reading } from "../../worker/admin/exposition.ts";

/** The gauges of the placements whose names are in one shard. Each takes one of the `subrequests` that are left. */
export async function placementFamilies(
  env: Bindings,
  inShard: (name: string) => boolean,
  subrequests: number,
): Promise<MetricFamilies> {
  const names = (await fleetOf(env).listPlacements({})).filter(inShard);
  const answers = await Promise.allSettled(names.slice(0, subrequests).map((name) => placementOf(env, name).summary()));
  const answered = answers.filter((answer) => answer.status === "fulfilled");
  const placements = answered.flatMap(({ value }) => value ?? []);
  if (names.length === 0) return [];
  return [
    gauge(
      "outrigger_placement_halted",
      "Whether a placement's rollout has halted.",
      ...placements.map(({ name, phase }): Reading => [Number(phase === "halted"), { placement: name }]),
    ),
    gauge(
      "outrigger_placement_undone",
      "Whether the revision that was last applied has failed, and was undone by rollout.onFailure.",
      ...placements.map(({ name, setback }): Reading => [Number(setback !== undefined), { placement: name }]),
    ),
    gauge(
      "outrigger_placement_ownerless",
      "Whether the object that owns a placement is gone or out of scope, while the placement stays.",
      ...placements.map(({ name, ownerless }): Reading => [Number(ownerless), { placement: name }]),
    ),
    gauge(
      "outrigger_placement_clusters",
      "A placement's clusters, by their state with its current revision.",
      ...placements.flatMap(({ name, total, healthy, failed, away, deselected }) =>
        Object.entries({ healthy, failed, away, pending: total - healthy - failed - away, deselected }).map(
          ([state, count]): Reading => [count, { placement: name, state }],
        ),
      ),
    ),
    gauge("outrigger_placements_omitted", "Placements that did not answer, or did not fit in this scrape.", [
      names.length - answered.length,
    ]),
  ];
}
