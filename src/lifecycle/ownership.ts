import * as z from "zod";
import { findCondition, removeCondition, setCondition } from "../index.ts";
import type { Condition, LifecycleObject } from "./contract.ts";

/**
 * A search cannot tell a resource whose id was lost from a namesake that somebody else made. Two records can, and both
 * are on the object, which outlasts the storage of its Durable Object:
 *
 * - An annotation notes a create, from before it is sent until the id is recorded.
 * - A condition marks a resource that was found with no such note. It is written together with the id.
 *
 * An id without that condition is the object's own, which is also how upstream ORC records its resources.
 */

export const CREATING = "outrigger.dev/creating";
/** The user's permission, as "true", to update and delete an adopted resource. */
export const MANAGE_ADOPTED = "outrigger.dev/manage-adopted";
export const ADOPTED = "Adopted";
/** Holds the adopted id in place of that condition, for a lifecycle with `adoptsQuietly`. It is written before the id. */
export const ADOPTED_ID = "outrigger.dev/adopted";

const CreateNote = z.object({
  /** Annotations are copied along with an object, and the copy has created nothing. */
  uid: z.string(),
  /** `spec.resource` at the time. The resource must be searched for by this, whatever the spec says later. */
  resource: z.unknown().optional(),
  idempotencyKeys: z.record(z.string(), z.string()).optional(),
});
export type CreateNote = z.output<typeof CreateNote>;

/** The note of a create that this very object may have sent. */
export function createNoteOf({ metadata }: LifecycleObject): CreateNote | undefined {
  const text = metadata.annotations?.[CREATING];
  if (text === undefined) return undefined;
  try {
    const note = CreateNote.parse(JSON.parse(text));
    return note.uid === metadata.uid ? note : undefined;
  } catch {
    // Somebody has edited it, so it proves nothing.
    return undefined;
  }
}

export const isManaged = ({ spec }: LifecycleObject): boolean => spec.managementPolicy !== "unmanaged";

export const reportsAdoption = ({ status }: LifecycleObject): boolean =>
  findCondition(status?.conditions, ADOPTED)?.status === "True";

/** Whether the resource may be somebody else's, and so must be neither updated nor deleted. */
export function leavesAlone(object: LifecycleObject): boolean {
  const { [ADOPTED_ID]: adoptedId, [MANAGE_ADOPTED]: permission } = object.metadata.annotations ?? {};
  const adopted = reportsAdoption(object) || (adoptedId !== undefined && adoptedId === object.status?.id);
  return adopted && permission !== "true";
}

/** Whether status must say that the spec is not applied. */
export const withholdsSpec = (object: LifecycleObject): boolean => reportsAdoption(object) && leavesAlone(object);

/** The object's conditions, with or without the one that marks its resource as adopted. */
export function withAdoption({ status }: LifecycleObject, adopted: boolean): Condition[] {
  const others = removeCondition(status?.conditions, ADOPTED);
  if (!adopted) return others;
  const message = `This object did not create its resource, and updates or deletes it only if annotated ${MANAGE_ADOPTED}=true`;
  return setCondition(others, { type: ADOPTED, status: "True", reason: "AlreadyExisted", message });
}
