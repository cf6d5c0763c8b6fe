import { deepEqual } from "../../src/kube/object.ts";
import { beyondCoverage, exceeds } from "../../src/placements/model/coverage.ts";
import { type Claim, conflict, type Refused, refused } from "../../src/placements/model/host.ts";
import { describeOwner } from "../../src/placements/model/owner.ts";
import type { PlacementState } from "../../src/placements/model/state.ts";
import { isNewer, type RunId } from "../../src/protocol/run.ts";

/** Decides who may change a placement: its owner, within the token's clusters, and no run that a newer one has followed. */
export class Claims {
  readonly #name: string;
  /** The newest run that has asked anything, even if it changed nothing and so was not stored. */
  #newestRun: RunId | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  refusalOf(state: PlacementState | undefined, { owner, run, coverage }: Claim): Refused | undefined {
    if (!state) return undefined;
    if (exceeds(state, coverage)) return refused(403, "Forbidden", beyondCoverage(this.#name));
    if (!deepEqual(state.owner, owner))
      return refused(409, "NotOwned", `placement ${this.#name} belongs to ${describeOwner(state.owner)}`);
    if (!run) return undefined;
    if ([state.run, this.#newestRun].some((other) => other && isNewer(other, run))) {
      return conflict(`a newer run has already placed ${this.#name}`);
    }
    this.#newestRun = run;
    return undefined;
  }

  /** Call this once the placement has gone. */
  forget(): void {
    this.#newestRun = undefined;
  }
}
