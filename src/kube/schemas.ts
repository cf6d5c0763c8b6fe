import * as z from "zod";
import { parseDuration } from "./duration.ts";

const DURATION = "^[+-]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|[uµμ]s|ms|s|m|h))+)$";
const QUANTITY = /^[+-]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?$/;

/** A schema for each shape that Kubernetes APIs share. Their metadata tells `outrigger crds` how to spell them. */
export const schemas = {
  /** Standard conditions, keyed by `type`. */
  conditions: () =>
    z
      .array(
        z.object({
          type: z.string(),
          status: z.enum(["True", "False", "Unknown"]),
          reason: z.string(),
          message: z.string(),
          lastTransitionTime: z.string().meta({ format: "date-time" }),
          observedGeneration: z.int().optional(),
        }),
      )
      .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] }),

  labelSelector: () =>
    z
      .object({
        matchLabels: z.record(z.string(), z.string()).optional(),
        matchExpressions: z
          .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
          .optional(),
      })
      .meta({ "x-kubernetes-map-type": "atomic" }),

  /** A port or a percentage. */
  intOrString: () => z.union([z.int(), z.string()]),

  /** A resource quantity such as `500m` or `2Gi`. */
  quantity: () => z.union([z.int(), z.string().regex(QUANTITY, 'expected a quantity such as "500m" or "2Gi"')]),

  /** A 64-bit integer, which arrives as a `bigint` when it is beyond 2^53. */
  int64: () => z.union([z.int(), z.bigint()]),

  /** A Go duration such as `90s`. */
  duration: () =>
    z.string().refine(isDuration, 'expected a duration such as "500ms", "90s" or "1h30m"').meta({ pattern: DURATION }),

  /** An object that is kept whole and unchecked, and typed as `T`: a Pod template, say. */
  embedded: <T = Record<string, unknown>>() => z.looseObject({}) as unknown as z.ZodType<T>,
};

function isDuration(text: string): boolean {
  try {
    parseDuration(text);
    return true;
  } catch {
    return false;
  }
}
