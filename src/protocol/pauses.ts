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
