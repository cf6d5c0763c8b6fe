// How a cluster waits for other placements. It asks again and again, since many things can end such a wait.
import { type Result, requeueAfter } from "../../runtime/declare/result.ts";
import type { Need, Unmet } from "../model/dependencies.ts";
import type { AssignmentHost } from "../model/host.ts";
import type { Verdict } from "./verdict.ts";

const PACE_MS = { quickest: 250, slowest: 60_000 };
/**
 * How long a wait that looks hopeless lasts before it fails. Placements hear of a new cluster one at a time, and are
 * deleted one at a time, so the other placement may only be late.
 */
const GRACE_MS = 30_000;

/** The pace slows, so that the asking adds a tenth to a short wait and costs little in a long one. */
export function askAgain(waitedMs: number): Result {
  return requeueAfter(Math.round(Math.min(PACE_MS.slowest, Math.max(PACE_MS.quickest, waitedMs / 10))));
}

/** Which of a placement's needs are not met. A cycle is refused when it is applied, but an undo can bring one back. */
export async function unmetAmong(
  host: Pick<AssignmentHost, "unmet">,
  placement: string,
  needs: readonly Need[],
  waitedMs: number,
): Promise<Unmet[]> {
  const answers = await Promise.all(needs.map((need) => host.unmet(need)));
  const unmet = answers.filter((one) => one !== undefined);
  if (waitedMs < GRACE_MS) return unmet;
  const known = new Map(needs.map(({ name }, index) => [name, { chain: [placement, name], answer: answers[index] }]));
  // The loop goes on over the entries that it adds.
  for (const { chain, answer } of known.values()) {
    for (const need of answer?.needs ?? []) {
      const longer = [...chain, need.name];
      if (need.name === placement)
        return [{ as: "absent", message: `these wait for each other: ${longer.join(" -> ")}` }];
      if (!known.has(need.name)) known.set(need.name, { chain: longer, answer: await host.unmet(need) });
    }
  }
  return unmet;
}

/** It stays `held` when it has failed, since the placement must not forget a removal that only a person can free. */
export function verdictWhileNeeded(holds: readonly Unmet[], waitedMs: number): Verdict {
  return { ...verdictWhile(holds, waitedMs), held: true };
}

export function verdictWhile(unmet: readonly Unmet[], waitedMs: number): Verdict {
  const worst = unmet.find(({ as }) => as !== "coming");
  if (!worst) return { health: "progressing", message: unmet[0]?.message, held: true };
  return {
    health: worst.as === "absent" && waitedMs >= GRACE_MS ? "failed" : "progressing",
    message: worst.message,
  };
}
