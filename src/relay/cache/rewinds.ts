// After a restore of etcd, a watch from a version that lies in the future stays open and shows nothing. So the relay
// asks the API server for the version of each kind that has a silent watch. One answer serves all that kind's watches.
import { currentVersion, type Selection } from "../../apiserver/listing.ts";
import { isApiError } from "../../kube/errors.ts";
import { resourceName } from "../../kube/kind.ts";
import { type Cancel, every } from "../clock.ts";
import type { Basics } from "../options.ts";

export interface OpenWatch {
  selection: Selection;
  /** When it last showed anything. */
  heardAt(): number | undefined;
  /** Called before the API server is asked. Its result is called with the version that the server gives. */
  beginCheck(): (version: string) => void;
}

interface KindCheck {
  watches: Set<OpenWatch>;
  stop: Cancel;
}

/** Kinds are checked apart, since they need not share an etcd. */
export class RewindChecks {
  readonly #basics: Basics;
  readonly #byKind = new Map<string, KindCheck>();

  constructor(basics: Basics) {
    this.#basics = basics;
  }

  /** Checks a watch until the result is called. */
  add(watch: OpenWatch): Cancel {
    const { clock, timing } = this.#basics;
    const kind = resourceName(watch.selection.resource);
    const watches = this.#byKind.get(kind)?.watches ?? new Set();
    const stop = this.#byKind.get(kind)?.stop ?? every(clock, timing.rewindCheck, () => void this.#check(watches));
    this.#byKind.set(kind, { watches: watches.add(watch), stop });
    return () => {
      if (!watches.delete(watch) || watches.size > 0) return;
      stop();
      this.#byKind.delete(kind);
    };
  }

  async #check(watches: ReadonlySet<OpenWatch>): Promise<void> {
    const { api, clock, timing } = this.#basics;
    const silentSince = clock.now() - timing.rewindCheck / 2;
    const silent = [...watches].filter((watch) => (watch.heardAt() ?? silentSince) <= silentSince);
    const checks = silent.map((watch) => watch.beginCheck());
    // A watch stays open after the right to list its namespace was taken away, so another may have to ask.
    for (const { selection } of silent) {
      try {
        const version = await currentVersion(api, selection);
        for (const check of checks) check(version);
        return;
      } catch (error) {
        if (!isApiError(error, "Forbidden", "NotServed")) return;
      }
    }
  }
}
