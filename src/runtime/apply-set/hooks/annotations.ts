// What Helm's annotations say about a hook.
import { own } from "../../../kube/object.ts";

interface Annotated {
  metadata: { annotations?: Readonly<Record<string, string>> | null | undefined };
}

export type Change = "install" | "upgrade" | "rollback" | "delete";
export type HookEvent = `${"pre" | "post"}-${Change}` | "test";
export type DeletePolicy = "before-hook-creation" | "hook-succeeded" | "hook-failed";

const HOOK = "helm.sh/hook";
/** On an object that was made as a hook: which try of which hook made it. */
export const HOOK_RUN = "outrigger.dev/hook-run";

function annotation({ metadata }: Annotated, name: string): string | undefined {
  return own(metadata.annotations ?? {}, name);
}

function wordsOf(hook: Annotated, name: string): string[] {
  const words = annotation(hook, name)?.toLowerCase().split(",") ?? [];
  return words.map((word) => word.trim()).filter(Boolean);
}

export function isHook(object: Annotated): boolean {
  return annotation(object, HOOK) !== undefined;
}

export function markOf(object: Annotated): string | undefined {
  return annotation(object, HOOK_RUN);
}

/** As in Helm, an event that is not known never comes. */
export function runsAt(hook: Annotated, event: HookEvent): boolean {
  return wordsOf(hook, HOOK).some((word) => word === event || (word === "test-success" && event === "test"));
}

export function isDeleteHook(hook: Annotated): boolean {
  return runsAt(hook, "pre-delete") || runsAt(hook, "post-delete");
}

/** Helm takes a weight that is no whole number for 0. */
export function weightOf(hook: Annotated): number {
  const text = annotation(hook, "helm.sh/hook-weight") ?? "";
  return /^[+-]?\d+$/.test(text) ? Number(text) : 0;
}

export function hasPolicy(hook: Annotated, policy: DeletePolicy): boolean {
  const given = wordsOf(hook, "helm.sh/hook-delete-policy");
  return given.length > 0 ? given.includes(policy) : policy === "before-hook-creation";
}
