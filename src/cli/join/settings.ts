// How a relay's settings carry over from one join to the next. A limit is never lifted merely because it was left out.
import { deepEqual } from "../../kube/object.ts";
import { recordNamespaceOf } from "../../placements/relay/consent.ts";
import { editedScheduling } from "../manifests/scheduling.ts";
import type { RelaySettings } from "../manifests/settings.ts";

/** What was given to `join`, and is kept for the next time. */
export interface JoinSettings extends Partial<RelaySettings> {
  noCrds?: boolean;
  webhookUrl?: string;
  webhookCaBundle?: string;
}

/** A command line gives only what should change. */
export function mergedSettings(earlier: JoinSettings, given: JoinSettings): JoinSettings {
  // An image of the relay would otherwise win over the Node image that is asked for now.
  const { image, ...withoutImage } = earlier;
  const kept = given.nodeImage ? withoutImage : earlier;
  return withRecordsKept(earlier, { ...kept, ...given, ...editedScheduling(earlier, given) });
}

/** A fleet file gives all of them. It throws at one that is left out, unless `mayDrop` says that this is meant. */
export function replacedSettings(
  earlier: JoinSettings,
  given: JoinSettings,
  mayDrop: (flag: string) => boolean,
): JoinSettings {
  const settings = withRecordsKept(earlier, given);
  // The relay was found in the namespace that is meant.
  const { namespace, ...others } = earlier;
  const dropped = Object.entries(others)
    .filter(([name, value]) => !(name in settings) && !deepEqual(value, []) && !mayDrop(flagOf(name)))
    .map(([name, value]) => `${flagOf(name)}: ${shown(name, value)}`);
  if (dropped.length === 0) return settings;
  throw new Error(
    `its relay has flags that the file leaves out (${dropped.join("; ")}). To keep them, list them under \`relay\`; to drop them, add --reset`,
  );
}

/** The placements' records are in the relay's first namespace, and it is granted ConfigMaps only there. */
function withRecordsKept(earlier: JoinSettings, next: JoinSettings): JoinSettings {
  if (!earlier.acceptPlacementsFrom || !next.acceptPlacementsFrom || next.placementNamespace !== undefined) return next;
  const [before, after] = [earlier, next].map(({ placementNamespace, watchNamespace }) =>
    recordNamespaceOf({ placementNamespace, namespaces: watchNamespace }),
  );
  const staysInReach = next.watchNamespace?.includes(before as string) ?? true;
  return before !== after && staysInReach ? { ...next, placementNamespace: before } : next;
}

/** Each flag that differs, as in `--read-only: true → not set`. */
export function flagChanges(before: JoinSettings, after: JoinSettings): string[] {
  return (Object.keys({ ...before, ...after }) as (keyof JoinSettings)[])
    .filter((name) => !deepEqual(before[name], after[name]))
    .map((name) => `--${flagOf(name)}: ${shown(name, before[name])} → ${shown(name, after[name])}`);
}

/** The flag that a setting comes from, without its dashes. */
function flagOf(setting: string): string {
  if (setting === "webhookCaBundle") return "webhook-ca-file";
  return setting.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
}

function shown(name: string, value: unknown): string {
  if (value === undefined) return "not set";
  if (name === "webhookCaBundle") return "certificates";
  // A proxy's address may hold a password.
  return name === "proxy" ? String(value).replace(/^(\w+:\/\/)?.*@/, "$1…@") : String(value);
}
