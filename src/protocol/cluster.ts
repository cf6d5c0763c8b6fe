import * as z from "zod";
import { DNS_LABEL } from "../kube/object.ts";
import { StoredValues } from "./cluster-values.ts";
import { Pause } from "./manifest.ts";
import type { Versions } from "./versions.ts";

export const ClusterId = z.string().regex(DNS_LABEL, "a cluster id is up to 63 lower-case letters, digits and dashes");

export const LocationHint = z.enum([
  "wnam",
  "enam",
  "sam",
  "weur",
  "eeur",
  "apac",
  "apac-ne",
  "apac-se",
  "oc",
  "afr",
  "me",
]);

type Setting = string | number | boolean | null | object;

/** Each controller's settings, by its name. */
export const SettingsByController = z.record(z.string(), z.record(z.string(), z.json() as z.ZodType<Setting>));
export type SettingsByController = z.infer<typeof SettingsByController>;

const Previous = z.object({ generation: z.int(), until: z.number() });

/** A pause, with the token that set it, when and why. The hub ends it at `until`. */
export const PauseRecord = Pause.extend({
  by: z.string().optional(),
  at: z.number().optional(),
  reason: z.string().optional(),
  until: z.number().optional(),
});
export type PauseRecord = z.infer<typeof PauseRecord>;

/** What is known of an enrolled cluster. Its hub stores this. */
export const ClusterRecord = z.object({
  id: ClusterId,
  /** Rises with every change. It starts at the time of enrolment, so a re-enrolled cluster repeats none. */
  revision: z.number(),
  generation: z.int(),
  /** The credential being replaced, and when it stops working. */
  previous: Previous.optional(),
  /** The same for the secrets in its webhooks' URLs, once they have been asked for. */
  webhooks: z.object({ generation: z.int(), previous: Previous.optional() }).optional(),
  labels: z.record(z.string(), z.string()),
  /** For the variables of placements. */
  values: StoredValues.optional(),
  locationHint: LocationHint.optional(),
  settings: SettingsByController,
  paused: z.array(PauseRecord),
  /** The uid of `kube-system`, pinned by the first relay to connect. */
  uid: z.string().optional(),
  /** The trigger secrets that are valid. Each is derived from its controller and generation. */
  triggers: z.array(z.object({ controller: z.string(), generation: z.int() })).optional(),
});
export type ClusterRecord = z.infer<typeof ClusterRecord>;

/** What decides which controllers run in a cluster, and how. */
export type Configuration = Pick<ClusterRecord, "labels" | "settings">;

/** A relay that is connected, as its hub sees it. */
export interface RelayView {
  instance: string;
  version: string;
  /** Of the credential that it connected with. */
  generation: number;
  active: boolean;
  connectedAt: number;
  heardAt: number;
}

/** What a hub knows of its relays. */
export interface Relays {
  relays: RelayView[];
  /** While no relay is active: since when, if one ever was. */
  awaySince?: number | undefined;
  /** While no relay is active: the last one that was refused because it speaks another protocol than the Worker. */
  turnedAway?: Versions | undefined;
}

export function acceptsGeneration(
  record: Pick<ClusterRecord, "generation" | "previous">,
  generation: number,
  now: number,
): boolean {
  const { previous } = record;
  return generation === record.generation || (generation === previous?.generation && now < previous.until);
}
