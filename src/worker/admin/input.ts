import type { MiddlewareHandler } from "hono";
import { validator } from "hono/validator";
import * as z from "zod";
import { parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import { nestsDeeperThan } from "../../kube/json.ts";
import { DNS_LABEL } from "../../kube/object.ts";
import { schemas } from "../../kube/schemas.ts";
import { parseSelector } from "../../kube/selector-text.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isPathSegment } from "../../protocol/query.ts";
import { type AppEnv, readBody, refuse } from "../http.ts";

export const MAX_BODY = 256 * 1024;
const PROBLEMS_SHOWN = 10;

/** The name of an object or a controller. */
export const Name = z.string().refine(isPathSegment, "not a valid name");

export const DnsLabel = z.string().regex(DNS_LABEL, "expected lower-case letters, digits and dashes");

/** A Go duration, as milliseconds. */
export const Milliseconds = schemas.duration().pipe(z.string().transform(parseDuration));
export const PositiveDuration = Milliseconds.pipe(z.number().min(1, "expected a duration above zero"));

/** A label selector as kubectl takes it, as its requirements. */
export const SelectorText = z.string().transform((text, context) => {
  try {
    return parseSelector(text);
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});

export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, PROBLEMS_SHOWN).map((issue) => {
    const message = (issue.code === "invalid_key" && issue.issues[0]?.message) || issue.message;
    return issue.path.length > 0 ? `${issue.path.join(".")}: ${message}` : message;
  });
  refuse(400, problems.join("; "));
}

/** Tells the CLI's calls what a route takes, and its handler what `c.req.valid` gives. */
type Takes<Part extends string, In, Out> = MiddlewareHandler<
  AppEnv,
  string,
  { in: Record<Part, In>; out: Record<Part, Out> }
>;

/** Checks a route's query. A repeated parameter comes to the schema as a list, or as its `first` value. */
export function query<In extends object, Out extends object>(
  schema: z.ZodType<Out, In>,
  repeated: "list" | "first" = "list",
): Takes<"query", In, Out> {
  return validator("query", (lists, c): object => checked(schema, repeated === "list" ? lists : c.req.query()));
}

/**
 * Checks a route's body. Hono's `validator("json")` takes one without a JSON content type for `{}`. With it, a
 * `curl -d` that names one object to pause would pause its whole cluster.
 */
export function body<In, Out extends object>(schema: z.ZodType<Out, In>): Takes<"json", In, Out> {
  return async (c, next) => {
    c.req.addValidatedData("json", checked(schema, parseBody(await readBody(c, MAX_BODY))));
    await next();
  };
}

/** Declares a body or a query that the handler reads and checks itself. */
export function declared<Part extends "json" | "query", In>(): Takes<Part, In, never> {
  return (_, next) => next();
}

/** No body at all counts as `{}`. */
export function parseBody(text: string): unknown {
  if (nestsDeeperThan(text, LIMITS.jsonDepth)) refuse(400, `the body nests deeper than ${LIMITS.jsonDepth} levels`);
  try {
    return JSON.parse(text || "{}");
  } catch (error) {
    refuse(400, `the body is not JSON: ${messageOf(error)}`);
  }
}
