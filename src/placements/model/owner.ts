import * as z from "zod";
import { formatKey } from "../../kube/object.ts";
import { Key } from "../../protocol/run.ts";
import { ADMIN_SOURCE } from "../protocol/names.ts";

/** Who made a placement, and so who alone may change it. */
export const PlacementOwner = z.discriminatedUnion("by", [
  /** Through the admin routes. */
  z.object({ by: z.literal("person") }),
  /** A route, cron or queue handler of the Worker. */
  z.object({ by: z.literal("handler") }),
  /** The key and not the object's uid, so that an object which is deleted and made again keeps its placements. */
  z.object({ by: z.literal("controller"), cluster: z.string(), key: Key }),
]);
export type PlacementOwner = z.infer<typeof PlacementOwner>;

export function sourceOf(owner: PlacementOwner): string {
  return owner.by === "controller" ? owner.cluster : ADMIN_SOURCE;
}

export function describeOwner(owner: PlacementOwner): string {
  if (owner.by !== "controller") return owner.by === "person" ? "an administrator" : "a handler of the Worker";
  return `${owner.key.controller} ${formatKey(owner.key)} in ${owner.cluster}`;
}
