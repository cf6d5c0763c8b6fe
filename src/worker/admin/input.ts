import type { z } from "zod";
import { messageOf } from "../../kube/errors.ts";
import { readBody, refuse } from "../http.ts";

export const MAX_BODY = 256 * 1024;

export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) => {
    const message = (issue.code === "invalid_key" && issue.issues[0]?.message) || issue.message;
    return issue.path.length > 0 ? `${issue.path.join(".")}: ${message}` : message;
  });
  refuse(400, problems.join("; "));
}

/** No body at all counts as `{}`. */
export function parseBody(text: string): unknown {
  try {
    return JSON.parse(text || "{}");
  } catch (error) {
    refuse(400, `the body is not JSON: ${messageOf(error)}`);
  }
}

export async function jsonBody<T>(request: Request, schema: z.ZodType<T>): Promise<T> {
  return checked(schema, parseBody(await readBody(request, MAX_BODY)));
}
