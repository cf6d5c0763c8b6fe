import * as z from "zod";
import { nestsDeeperThan, parseJson } from "../../kube/json.ts";
import { isRecord, type KubeObject } from "../../kube/object.ts";
import { ProtocolError } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";

/** A review holds its objects within `request`, and those of a conversion within a list too. */
const ENVELOPE_DEPTH = 3;

/** Passes the object itself through, where `z.object` would copy and strip it. */
export function reviewedObject(): z.ZodType<KubeObject> {
  return z.custom<KubeObject>((value) => isRecord(value) && isRecord(value.metadata), "expected an object");
}

/** The `request` of a review. Its errors never quote the body, which may hold a Secret. */
export function readReview<T>(kind: string, request: z.ZodType<T>, body: string): T {
  if (nestsDeeperThan(body, LIMITS.jsonDepth + ENVELOPE_DEPTH))
    throw new ProtocolError(`the object nests deeper than ${LIMITS.jsonDepth} levels`);
  let review: unknown;
  try {
    review = parseJson(body);
  } catch {
    throw new ProtocolError("the body is not JSON");
  }
  if (!isRecord(review) || review.kind !== kind) throw new ProtocolError(`the body's kind must be ${kind}`);
  const parsed = request.safeParse(review.request);
  if (!parsed.success) throw new ProtocolError(`the ${kind}'s request is malformed: ${z.prettifyError(parsed.error)}`);
  return parsed.data;
}
