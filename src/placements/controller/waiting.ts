// How a cluster waits for other placements. It asks again and again, since many things can end such a wait.
import { type Result, requeueAfter } from "../../runtime/declare/result.ts";
import type { Unmet } from "../model/dependencies.ts";
import type { Verdict } from "./verdict.ts";

const PACE_MS = { quickest: 250, slowest: 60_000 };
/** Placements hear of a new cluster one after another, so one may not select it just yet. */
const SELECTION_MS = 30_000;

/** The pace slows, so that the asking adds a tenth to a short wait and costs little in a long one. */
export function askAgain(waitedMs: number): Result {
  return requeueAfter(Math.round(Math.min(PACE_MS.slowest, Math.max(PACE_MS.quickest, waitedMs / 10))));
}

export function verdictWhile(unmet: readonly Unmet[], waitedMs: number): Verdict {
  const worst = unmet.find(({ as }) => as !== "coming");
  if (!worst) return { health: "progressing", message: unmet[0]?.message, held: true };
  return {
    health: worst.as === "absent" && waitedMs >= SELECTION_MS ? "failed" : "progressing",
    message: worst.message,
  };
}
