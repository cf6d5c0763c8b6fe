import { type Controller, deletionGuard } from "../index.ts";
import type { AnyLifecycleOptions, LifecycleObject, LifecycleOptions } from "./contract.ts";
import { lifecycleController } from "./controller.ts";
import { byFinalizer, guardedKinds, referrerOf } from "./dependencies.ts";

/**
 * Binds a kind to a resource in an outside API: created, found again after a crash, imported, updated, resynced and
 * deleted as OpenStack Resource Controller does it. Gives the controller, followed by its deletion guards.
 */
export function defineLifecycle<T extends LifecycleObject, Resource extends object, Settings = unknown, State = never>(
  options: LifecycleOptions<T, Resource, Settings, State>,
): Controller[] {
  return withOwnGuards(options, undefined);
}

/** A lifecycle's controller, and a guard named `<lifecycle>-<target>-guard` for each kind that it guards. */
export function withOwnGuards(options: AnyLifecycleOptions, partOf: string | undefined): Controller[] {
  const referrer = referrerOf(options);
  const guards = guardedKinds(referrer).map(({ kind: target, optional, fields }) =>
    deletionGuard({
      name: `${options.name}-${target.kind.toLowerCase()}-guard`,
      partOf,
      finalizer: referrer.finalizer,
      target,
      referrer: referrer.kind,
      fields,
      optional,
    }),
  );
  return [lifecycleController(options, partOf), ...guards];
}

/**
 * `defineLifecycle` for several kinds of one API. Their controllers are `partOf` the given name, and they share one
 * guard, `<name>-<target>-guard`, for each kind that any of them guards.
 */
export function defineLifecycles(name: string, lifecycles: readonly AnyLifecycleOptions[]): Controller[] {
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
