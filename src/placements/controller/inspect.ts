/**
 * The state of each of a placement's objects and hooks in one cluster. A placement stores only the worst of them, so they
 * are read when somebody asks. That takes a dry run, since an object that exists may not be the one that is wanted.
 */
import { findRecord } from "../../runtime/apply-set/find-record.ts";
import { eventOf, type HookProgress, hooksOf } from "../../runtime/apply-set/hooks/progress.ts";
import { identitiesOf, identityOf, type ObjectManifest, refTo } from "../../runtime/apply-set/manifest.ts";
import { runsIn } from "../../runtime/apply-set/record.ts";
import { SetView } from "../../runtime/apply-set/set-view.ts";
import type { PlacedObject, PlacedObjects } from "../model/status.ts";
import { setNameOf } from "../protocol/names.ts";
import { runTrial, type Trial, type Tried } from "./trial.ts";

const STAGES = ["pre", "post", "test", "done"] as const;

export async function inspect(trial: Trial): Promise<PlacedObjects> {
  const judge = async (tried: Tried) => [...(await hooksIn(tried, trial)), ...objectsIn(tried)];
  const { items, error } = await runTrial(trial, {}, judge);
  return { revision: trial.order.revision.number, objects: items, error };
}

function objectsIn({ objects, members, changed, dropped, options }: Tried): PlacedObject[] {
  const wanted = objects.slice(0, members.length).map((object): PlacedObject => {
    const { kind, namespace, name, health, message, error } = object;
    const isPending = !error && changed.has(identityOf(object));
    return { kind, namespace, name, ...(isPending ? { state: "pending" } : { state: health, message }) };
  });
  const going = new Map([...dropped.values(), ...objects.slice(members.length)].map((one) => [identityOf(one), one]));
  for (const identity of identitiesOf(members, options.namespace)) going.delete(identity);
  return [
    ...wanted,
    ...going
      .values()
      .map(({ kind, namespace, name, message }) => ({ kind, namespace, name, state: "dropped" as const, message })),
  ];
}

async function hooksIn({ session, options, hooks }: Tried, { assignment, order }: Trial): Promise<PlacedObject[]> {
  if (hooks.length === 0) return [];
  const { set, copy } = await findRecord(new SetView(session), setNameOf(assignment), options.recordNamespace, options);
  const progress = runsIn(set, copy).hooks;
  // Which events come depends on what the cluster had, so that is known only once it has begun on this revision.
  if (progress?.revision !== String(order.revision.createdAt)) return [];
  return hookStates(progress, hooks, order.tests, options.namespace);
}

/** The hooks of a revision's events, in the order in which they run. */
export function hookStates(
  progress: HookProgress,
  hooks: readonly ObjectManifest[],
  tests: boolean,
  defaultNamespace: string | undefined,
): PlacedObject[] {
  const { next, passed = 0, started, failure } = progress;
  return STAGES.slice(0, tests ? 3 : 2).flatMap((stage, place) => {
    const hook = eventOf({ ...progress, stage });
    const ahead = place - STAGES.indexOf(progress.stage);
    return hooksOf(hook, hooks).map((manifest, index): PlacedObject => {
      const { kind, namespace, name } = refTo(manifest, defaultNamespace);
      const named = { kind, namespace, name, hook };
      if (ahead === 0 && index === next && failure) return { ...named, state: "failed", message: failure.message };
      if (ahead === 0 && index === next && started) return { ...named, state: "progressing" };
      const isOver = ahead < 0 || (ahead === 0 && index < Math.max(next, passed));
      return { ...named, state: isOver ? "healthy" : "pending" };
    });
  });
}
