/** Durable Objects cannot be listed, so a backup asks each relay which keys to look in. */
import { parseKey } from "../../kube/object.ts";
import type { WatchView } from "../../relay/cache/cache.ts";
import type { ControllerView, RelayParts } from "../../relay/observe/parts.ts";
import { KEYS_PER_PAGE, type KeyListing } from "../protocol/keys.ts";

export function listKeys({ controllers }: Pick<RelayParts, "controllers">, after = ""): KeyListing {
  if (!controllers.manifest) return { keys: [], gaps: ["its relay has yet to hear of the controllers"], listing: true };
  const running = controllers.all().filter(({ spec }) => !controllers.isExcluded(spec));
  const unsure = running.flatMap(({ spec, sources: [primary] }) => {
    const watch = primary?.watches.find((one) => !showsAll(one));
    const problem = spec.problem ?? watch?.problem?.message;
    return problem || watch ? { name: spec.name, problem } : [];
  });
  const keys = running.flatMap(keysOf).filter((key) => key > after);
  return {
    keys: keys.sort().slice(0, KEYS_PER_PAGE),
    gaps: unsure.map(
      ({ name, problem = "the relay is still listing them" }) => `${name}'s objects are unknown: ${problem}`,
    ),
    listing: unsure.some(({ problem }) => problem === undefined),
  };
}

/** A kind that is installed in no version has no objects. */
function showsAll({ status, current, inOtherVersion }: WatchView): boolean {
  return current || ((status === "uninstalled" || status === "unserved") && !inOtherVersion);
}

/** Only a run shows that a key stores nothing. One that is paused, filtered out or waiting may hold an earlier relay's work. */
function keysOf({ spec, sources: [primary], keys, queue }: ControllerView): string[] {
  const candidates = new Set((primary?.watches ?? []).flatMap((watch) => Array.from(watch.all(), ({ key }) => key)));
  for (const [key, { stored }] of keys.all()) {
    if (stored || queue.stateOf(key).is !== "idle") candidates.add(key);
    else candidates.delete(key);
  }
  return Array.from(candidates, parseKey).map(({ namespace = "", name }) => `${spec.name}/${namespace}/${name}`);
}
