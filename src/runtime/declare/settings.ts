import * as z from "zod";
import { parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import { own } from "../../kube/object.ts";
import { schemas } from "../../kube/schemas.ts";
import { SettingsByController } from "../../protocol/cluster.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Controller, DEFAULTS } from "./controller.ts";

/** Settings that every controller has. */
const Common = z.object({
  enabled: z.boolean().default(true),
  dryRun: z.boolean().default(false),
  concurrency: z.int().positive().optional(),
  timeout: schemas
    .duration()
    .pipe(z.string().transform(parseDuration))
    .pipe(z.number().positive().max(LIMITS.timeoutMs, "expected at most 10m"))
    .optional(),
  /** Narrows `for`. */
  namespaces: z.array(z.string()).min(1).optional(),
});

export interface ResolvedSettings {
  enabled: boolean;
  dryRun: boolean;
  concurrency: number;
  timeoutMs: number;
  /** Those that both `for` and the setting allow. `undefined` is all of them. */
  namespaces: readonly string[] | undefined;
  /** What the controller's own schema made of the rest. */
  own: unknown;
  /** What was wrong. The other fields then hold defaults, and the controller must not run. */
  problem?: string;
}

/** The Worker's `OUTRIGGER_SETTINGS`: a table in wrangler.toml, or JSON text. */
export function readSettingsVar(value: unknown): SettingsByController {
  try {
    return SettingsByController.parse(typeof value === "string" ? JSON.parse(value.trim() || "{}") : (value ?? {}));
  } catch (error) {
    const cause = error instanceof z.ZodError ? describe(error.issues) : messageOf(error);
    throw new TypeError(`OUTRIGGER_SETTINGS must map each controller's name to an object of settings: ${cause}`);
  }
}

/**
 * A controller's settings as given: the Worker's, overridden one by one by the cluster's. In each, those under its own
 * name override those under `whole`, the name of which it is a part.
 */
export function givenSettings(
  { name, options }: Controller,
  whole: string | undefined,
  ...layers: SettingsByController[]
): Record<string, unknown> {
  // A part with no settings of its own, such as a guard, passes over those that are meant for the other parts.
  const applies = ([key]: [string, unknown]): boolean => !!options.settings || Object.hasOwn(Common.shape, key);
  const under = (layer: SettingsByController, key: string | undefined) =>
    Object.entries((key && own(layer, key)) || {});
  return Object.fromEntries(layers.flatMap((layer) => [...under(layer, whole).filter(applies), ...under(layer, name)]));
}

export function resolveSettings(
  { name, options, sources }: Controller,
  given: Record<string, unknown>,
): ResolvedSettings {
  const rest = Object.fromEntries(Object.entries(given).filter(([key]) => !Object.hasOwn(Common.shape, key)));
  const common = Common.safeParse(given);
  const parsed = options.settings?.safeParse(rest);
  // A misspelt setting would otherwise be dropped in silence. Only a plain object schema says which names it takes.
  const { settings: schema = z.object({}) } = options;
  const closed = schema instanceof z.ZodObject && !schema.def.catchall;
  const unknown = closed ? Object.keys(rest).filter((key) => !Object.hasOwn(schema.shape, key)) : [];
  const { enabled = true, dryRun = false, concurrency, timeout, namespaces: asked } = common.data ?? {};
  const declared = sources[0]?.options.namespaces;
  const namespaces = asked?.filter((namespace) => declared?.includes(namespace) ?? true) ?? declared;
  const problems = [
    describe([...(common.error?.issues ?? []), ...(parsed?.error?.issues ?? [])]),
    ...unknown.map((key) => `${key}: no such setting`),
    asked &&
      namespaces?.length === 0 &&
      `namespaces: it can only narrow those of \`for\`, which are ${declared?.join(", ")}`,
  ].filter(Boolean);
  return {
    enabled,
    dryRun,
    concurrency: concurrency ?? options.concurrency ?? DEFAULTS.concurrency,
    timeoutMs: timeout ?? parseDuration(options.timeout ?? DEFAULTS.timeout),
    namespaces,
    own: parsed?.data,
    ...(problems.length > 0 && { problem: `wrong settings for ${name}: ${problems.join("; ")}` }),
  };
}

function describe(issues: readonly z.core.$ZodIssue[]): string {
  return issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message)).join("; ");
}
