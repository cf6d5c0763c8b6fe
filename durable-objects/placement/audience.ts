import { deepEqual } from "../../src/kube/object.ts";
import { Interest, isConcerned, joined } from "../../src/placements/model/interest.ts";
import type { LabelledCluster } from "../../src/placements/model/spec.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

export const INTERESTS = "interest/";

/** Which placements Fleet tells of a change to its clusters. One whose interest is not known is told of every change. */
export class Audience {
  readonly #kv: SyncKvStorage;
  /** Those that are being told now. `undefined` is all of them, which is therefore what a restart falls back on. */
  #told: Set<string> | undefined;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  /** An interest is added to and never replaced, so a late one cannot take back what a newer one asked for. */
  noteInterest(name: string, interest: Interest): void {
    const earlier = this.#interestOf(name);
    const next = joined(earlier, interest);
    if (!deepEqual(next, earlier)) this.#kv.put(INTERESTS + name, { version: STORAGE_FORMAT, ...next });
  }

  /** Without `before`, the cluster has just been enrolled. */
  concerned(
    names: readonly string[],
    cluster: LabelledCluster,
    before: LabelledCluster["labels"] | undefined,
  ): string[] {
    return names.filter((name) => {
      const interest = this.#interestOf(name);
      return !interest || isConcerned(interest, cluster, before);
    });
  }

  /** Without `names`, every placement. `isTelling` keeps those of the round that is under way. */
  invite(names: readonly string[] | undefined, isTelling: boolean): void {
    const earlier = isTelling ? this.#told : [];
    this.#told = names && earlier && new Set([...earlier, ...names]);
  }

  includes(name: string): boolean {
    return this.#told?.has(name) ?? true;
  }

  /** A round that reaches every placement also mends whatever is wrong with their interests. */
  asksInterestOf(name: string): boolean {
    return !this.#told || !this.#interestOf(name);
  }

  #interestOf(name: string): Interest | undefined {
    return Interest.optional().parse(this.#kv.get(INTERESTS + name));
  }
}
