import type { z } from "zod";
import type { JSONSchemaProps } from "./api-types.ts";
import { toRe2 } from "./crd-pattern.ts";

type CheckDef = z.core.$ZodChecks["_zod"]["def"];

/** The string formats that the API server knows, by their names in zod. */
const FORMATS: Record<string, string> = {
  base64: "byte",
  cidrv4: "cidr",
  cidrv6: "cidr",
  date: "date",
  datetime: "date-time",
  email: "email",
  guid: "uuid",
  hostname: "hostname",
  ipv4: "ipv4",
  ipv6: "ipv6",
  mac: "mac",
  url: "uri",
  uuid: "uuid",
};

/** Adds a schema's checks (bounds, lengths, formats, patterns) to `json`. Refinements are left to the Worker. */
export function withChecks(
  json: JSONSchemaProps,
  schema: z.core.$ZodType,
  fail: (problem: string) => never,
): JSONSchemaProps {
  const { def, traits } = schema._zod;
  // A format such as z.int() or z.email() is its own first check.
  const checks = [...(traits.has("$ZodCheck") ? [def] : []), ...(def.checks ?? []).map((check) => check._zod.def)];
  for (const check of checks as CheckDef[]) addCheck(json, check, fail);
  return json;
}

function addCheck(json: JSONSchemaProps, check: CheckDef, fail: (problem: string) => never): void {
  const [min, max] =
    json.type === "array" ? (["minItems", "maxItems"] as const) : (["minLength", "maxLength"] as const);
  switch (check.check) {
    case "min_length":
      json[min] = Math.max(json[min] ?? 0, check.minimum);
      break;
    case "max_length":
      json[max] = Math.min(json[max] ?? check.maximum, check.maximum);
      break;
    case "length_equals":
      json[min] = json[max] = check.length;
      break;
    case "greater_than":
      addBound(json, "minimum", Number(check.value), check.inclusive);
      break;
    case "less_than":
      addBound(json, "maximum", Number(check.value), check.inclusive);
      break;
    case "multiple_of":
      addKeyword(json, "multipleOf", Number(check.value));
      break;
    case "number_format":
      if (check.format.includes("int")) json.type = "integer";
      if (check.format === "int32") json.format = "int32";
      // The API server does not hold an integer to the range of its format.
      if (check.format === "int32" || check.format === "uint32") {
        const least = check.format === "int32" ? -(2 ** 31) : 0;
        addBound(json, "minimum", least, true);
        addBound(json, "maximum", least + 2 ** 32 - 1, true);
      }
      break;
    case "string_format": {
      const { format, pattern } = check;
      if (FORMATS[format]) addKeyword(json, "format", FORMATS[format]);
      else if (!pattern) fail(`the API server has no "${format}" format; check it with .refine()`);
      else {
        const lacks = (what: string) => fail(`the API server's patterns cannot have ${what}; check it with .refine()`);
        addKeyword(json, "pattern", toRe2(pattern, lacks));
      }
    }
  }
}

function addBound(json: JSONSchemaProps, side: "minimum" | "maximum", value: number, inclusive: boolean): void {
  const exclusive = side === "minimum" ? "exclusiveMinimum" : "exclusiveMaximum";
  const earlier = json[side] ?? (side === "minimum" ? -Infinity : Infinity);
  const tighter = side === "minimum" ? value > earlier : value < earlier;
  if (!Number.isFinite(value) || !(tighter || (value === earlier && !inclusive))) return;
  json[side] = value;
  if (inclusive) delete json[exclusive];
  else json[exclusive] = true;
}

/** A keyword holds one value, so a second one goes under `allOf`. */
function addKeyword<K extends keyof JSONSchemaProps>(json: JSONSchemaProps, key: K, value: JSONSchemaProps[K]): void {
  if (json[key] === undefined) json[key] = value;
  else json.allOf = [...(json.allOf ?? []), { [key]: value }];
}
