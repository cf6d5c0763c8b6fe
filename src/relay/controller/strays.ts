import type { Entry } from "../../apiserver/entry.ts";
import { listAll } from "../../apiserver/listing.ts";
import { messageOf } from "../../kube/errors.ts";
import type { ControllerSpec } from "../../protocol/manifest.ts";
import { backoff, sleep } from "../clock.ts";
import type { Basics } from "../options.ts";
import { holdsFinalizer } from "./filters.ts";
import { isServed, type WatchedSource } from "./sources.ts";

/**
 * Finds the objects that left the selector of `for` while no relay was watching, and so still hold the controller's
 * finalizer. It tries until it succeeds, or the signal is aborted.
 */
export async function findStrays(
  { api, clock, log }: Basics,
  spec: ControllerSpec,
  primary: WatchedSource,
  signal: AbortSignal,
): Promise<Entry[]> {
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      const strays: Entry[] = [];
      for (const watch of primary.watches.filter(isServed)) {
        const { resource, namespace } = watch.selection;
        const keep = (entry: Entry): Entry | undefined =>
          !watch.get(entry.key) && holdsFinalizer(spec, entry) ? entry : undefined;
        const everything = { resource, namespace, metadataOnly: true, managers: [] };
        for (const entry of (await listAll(api, everything, keep, signal)).entries) strays.push(entry);
      }
      return strays;
    } catch (error) {
      if (signal.aborted) break;
      log("warn", `cannot look for objects that left the selector: ${messageOf(error)}`, { controller: spec.name });
      await sleep(clock, backoff(failures, 1000, 300_000, clock.random()), signal);
    }
  }
  return [];
}
