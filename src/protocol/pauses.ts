import { own } from "../kube/object.ts";
import type { PauseRecord } from "./cluster.ts";
import type { Pause } from "./manifest.ts";

export function sameScope(a: Pause, b: Pause): boolean {
  return a.controller === b.controller && a.namespace === b.namespace && a.name === b.name;
}

/** Whether `wide` holds everything that `narrow` names. */
export function covers(wide: Pause, narrow: Pause): boolean {
  if (wide.name !== undefined || wide.namespace !== undefined) return sameScope(wide, narrow);
  return wide.controller === undefined || wide.controller === narrow.controller;
}

export function formatPause({ controller, namespace, name }: Pause): string {
  if (controller === undefined) return "the whole cluster";
  return name === undefined ? controller : `${controller} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** Pausing a group, such as `orc`, pauses each of its controllers. This gives those pauses as one again. */
export function foldPauses(paused: readonly PauseRecord[], partOf: Record<string, string> = {}): PauseRecord[] {
  const parts = Map.groupBy(Object.entries(partOf), ([, whole]) => whole);
  const wholeOf = ({ controller = "", name }: Pause) => (name === undefined ? own(partOf, controller) : undefined);
  const alike = Map.groupBy(paused, (one) => JSON.stringify([wholeOf(one), one.by, one.reason, one.until]));
  return [...alike.values()].flatMap((same) => {
    const whole = same[0] && wholeOf(same[0]);
    return whole && same.length === parts.get(whole)?.length ? { ...same[0], controller: whole } : same;
  });
}
