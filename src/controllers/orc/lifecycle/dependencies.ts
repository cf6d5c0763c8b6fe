import {
  type Client,
  type Controller,
  deletionGuard,
  type Kind,
  type KubeObject,
  type Permission,
  type Source,
  watch,
} from "../../../index.ts";
import type { Dependency, LifecycleObject, Targets } from "./contract.ts";
import { attempt, Blocked, blocks, DONE, merge, type Outcome, wait } from "./outcome.ts";

export interface Referrer {
  name: string;
  kind: Kind;
  finalizer: string;
  fieldManager: string;
  dependencies: readonly Dependency[];
}

const isGuarded = ({ guarded }: Dependency): boolean => guarded !== false;

function byKind(dependencies: readonly Dependency[]): { kind: Kind; optional: boolean; fields: string[] }[] {
  return [...Map.groupBy(dependencies, ({ kind }) => kind)].map(([kind, same]) => ({
    kind,
    optional: same.some(({ optional }) => optional),
    fields: same.map(({ field }) => field),
  }));
}

/** What a lifecycle's dependencies add to its declaration, and the controllers that release its guards. */
export function declareDependencies({ name, kind: referrer, finalizer, dependencies }: Referrer): {
  reads: Source[];
  rbac: Permission[];
  guards: Controller[];
} {
  const guarded = byKind(dependencies.filter(isGuarded));
  return {
    reads: byKind(dependencies).map(({ kind, optional }) => watch(kind, { optional })),
    rbac: guarded.map(({ kind }) => ({ kind, verbs: ["patch"] })),
    guards: guarded.map(({ kind: target, optional, fields }) =>
      deletionGuard({
        name: `${name}-${target.kind.toLowerCase()}-guard`,
        finalizer,
        target,
        referrer,
        fields,
        optional,
      }),
    ),
  };
}

/** The targets of `wanted`, each ready and guarded, or else every wait and error together. */
export async function requireDependencies<D extends readonly Dependency[]>(
  { finalizer, fieldManager, dependencies }: Referrer,
  client: Client,
  object: LifecycleObject,
  wanted: D,
): Promise<Targets<D>> {
  const targets: (KubeObject | undefined)[] = wanted.map(() => undefined);

  async function resolve(dependency: Dependency, position: number): Promise<Outcome> {
    const { kind, field, ready } = dependency;
    if (!dependencies.includes(dependency)) throw new TypeError(`${field} is required but not among \`dependencies\``);
    const name = nameAt(object, field);
    if (!name) return DONE;
    // A guard may miss a referrer that came after deletion began, so first use needs a target that is alive right now.
    const firstUse = isGuarded(dependency) && !object.status?.id && !object.metadata.deletionTimestamp;
    const target = await client.get(kind, name, { live: firstUse });
    if (!target) return wait(`Waiting for ${kind.kind}/${name} to be created`);
    if (firstUse && target.metadata.deletionTimestamp) throw new Error(`${kind.kind}/${name} is being deleted`);
    if (ready && !ready(target)) return wait(`Waiting for ${kind.kind}/${name} to be ready`);
    if (isGuarded(dependency)) await client.addFinalizer(target, finalizer, { fieldManager });
    targets[position] = target;
    return DONE;
  }

  const outcome = merge(...(await Promise.all(wanted.map((each, position) => attempt(() => resolve(each, position))))));
  if (blocks(outcome)) throw new Blocked(outcome);
  return targets as Targets<D>;
}

function nameAt(object: object, field: string): string | undefined {
  let value: unknown = object;
  for (const step of field.split(".")) value = (value as Record<string, unknown> | undefined)?.[step];
  if (value === undefined || typeof value === "string") return value;
  throw new TypeError(`${field} must hold one name`);
}
