/**
 * How far a cluster has got with the hooks of one revision. It is kept in the set's record, so that no hook runs twice,
 * whichever relay or Worker goes on with them.
 */
import * as z from "zod";
import { type ObjectManifest, StoredRef } from "../manifest.ts";
import { inStages } from "../order.ts";
import { type Change, type HookEvent, runsAt, weightOf } from "./annotations.ts";

export const HookProgress = z.object({
  /** Names the revision, or is `DELETION`. */
  revision: z.string(),
  change: z.enum(["install", "upgrade", "rollback", "delete"]),
  /** The post-install hooks have yet to succeed, so they take the place of a later revision's other post hooks. */
  installing: z.boolean().optional(),
  stage: z.enum(["pre", "post", "test", "done"]),
  /** Tells the objects of this try from those that earlier ones have left. */
  run: z.string(),
  /** The place, among the hooks of this stage, of the first that has not succeeded in this try. */
  next: z.int(),
  /** The Jobs and Pods before this place succeeded in an earlier try. */
  passed: z.int().optional(),
  /** The Job or Pod of the next hook. It is noted before it is made, so that a later revision finds it. */
  started: StoredRef.extend({ isMade: z.boolean().optional() }).optional(),
  failure: z.object({ message: z.string(), attempt: z.number() }).optional(),
  /** Stands for the delete hooks that were last handed to `HookTerms.keep`, if the set has any. */
  deleteHooks: z.string().optional(),
});
export type HookProgress = z.infer<typeof HookProgress>;

export const DELETION = "deletion";

/** Whether the record may list objects that are not there: their install has yet to begin, or their deletion has begun. */
export function isUninstalled(last: HookProgress | undefined, recordIsEmpty: boolean): boolean {
  if (!last) return recordIsEmpty;
  return last.stage === "pre" ? last.change === "install" : last.change === "delete";
}

export function begun(last: HookProgress | undefined, revision: string, change: Change): HookProgress {
  const installing = change === "install" || (change !== "delete" && last?.installing && !isUninstalled(last, false));
  return {
    revision,
    change,
    installing: installing || undefined,
    stage: "pre",
    run: crypto.randomUUID(),
    next: 0,
    deleteHooks: last?.deleteHooks,
  };
}

/** A deletion that runs no hooks. It is noted all the same, so that a revision which overtakes it is an install. */
export const SILENT_DELETION: HookProgress = { revision: DELETION, change: "delete", stage: "done", run: "", next: 0 };

/** Begins a failed stage again, since the accounts and settings that its Jobs need may have been deleted with it. */
export function retried(progress: HookProgress): HookProgress {
  const passed = Math.max(progress.passed ?? 0, progress.next);
  return { ...progress, run: crypto.randomUUID(), next: 0, passed, failure: undefined };
}

export function afterStage({ next, passed, started, failure, ...progress }: HookProgress): HookProgress {
  const stage = ({ pre: "post", post: "test", test: "done", done: "done" } as const)[progress.stage];
  return { ...progress, stage, next: 0, installing: stage === "post" ? progress.installing : undefined };
}

export function eventOf({ stage, change, installing }: HookProgress): HookEvent {
  if (stage === "pre") return `pre-${change}`;
  return stage === "post" ? `post-${installing ? "install" : change}` : "test";
}

/** What the object of the hook at this place is marked with. */
export function markFor(progress: HookProgress, index: number): string {
  return `${progress.run}/${eventOf(progress)}/${index}`;
}

/** The part of a mark that every try of one hook has. */
export function placeIn(mark: string | undefined): string | undefined {
  return mark?.slice(mark.indexOf("/"));
}

/** In Helm's order: by weight, then by name, and then by kind. */
export function hooksOf(event: HookEvent, hooks: readonly ObjectManifest[]): ObjectManifest[] {
  const due = hooks.filter((hook) => runsAt(hook, event));
  const nameOf = ({ metadata }: ObjectManifest): string => metadata.name;
  return inStages(due, (hook) => hook)
    .flat()
    .sort((a, b) => weightOf(a) - weightOf(b) || Number(nameOf(a) > nameOf(b)) - Number(nameOf(a) < nameOf(b)));
}
