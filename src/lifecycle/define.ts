import { type Controller, deletionGuard } from "../index.ts";
import type { AnyLifecycleOptions, LifecycleObject, LifecycleOptions } from "./contract.ts";
import { lifecycleController } from "./controller.ts";
import { byFinalizer, guardedKinds, referrerOf } from "./dependencies.ts";

/**
 * Binds each kind to a resource in an outside API: created, found again after a crash, imported, updated, resynced and
 * deleted as OpenStack Resource Controller does it. Gives a controller for each, and one guard, `<name>-<target>-guard`,
 * for each kind that any of them guards. All are `partOf` the given name.
 */
export function defineLifecycles<T extends LifecycleObject, Resource extends object, Settings = unknown, State = never>(
  name: string,
  lifecycles: readonly [LifecycleOptions<T, Resource, Settings, State>],
): Controller[];
/**
 * In a list of several, types are not inferred, so declare each member as a `LifecycleOptions`. This signature does not
 * take a list of one, so that a mistake there is still a type error. Declaring that member shows where the mistake is.
 */
export function defineLifecycles<const List extends readonly AnyLifecycleOptions[]>(
  name: string,
  lifecycles: List & { length: Exclude<List["length"], 1> },
): Controller[];
export function defineLifecycles(name: string, lifecycles: readonly AnyLifecycleOptions[]): Controller[] {
  if (!Array.isArray(lifecycles)) throw new TypeError("write defineLifecycles(name, [options]), with a list");
  const uses = lifecycles
    .map(referrerOf)
    .flatMap(byFinalizer)
    .flatMap((referrer) => guardedKinds(referrer).map((target) => ({ referrer, target })));
  const byTarget = Map.groupBy(uses, ({ target: { kind } }) => `${kind.plural}.${kind.group}`);
  const guards = [...byTarget.values()].flatMap((same) =>
    same.slice(0, 1).map(({ target }) =>
      deletionGuard({
        name: `${name}-${target.kind.kind.toLowerCase()}-guard`,
        partOf: name,
        target: target.kind,
        optional: same.some((use) => use.target.optional),
        referrers: same.map(({ referrer, target: { fields } }) => ({
          referrer: referrer.kind,
          finalizer: referrer.finalizer,
          fields,
        })),
      }),
    ),
  );
  return [...lifecycles.map((options) => lifecycleController(options, name)), ...guards];
}
