import { type Client, type Kind, type KubeObject, type Permission, type Source, watch } from "../index.ts";
import type { AnyLifecycleOptions, Dependency, TargetLists } from "./contract.ts";
import { attempt, Blocked, blocks, DONE, merge, type StepOutcome, wait } from "./outcome.ts";
import type { Recorded } from "./status.ts";

/** A lifecycle, as the objects that it depends on see it. */
export interface Referrer {
  kind: Kind;
  finalizer: string;
  fieldManager: string;
  dependencies: readonly Dependency[];
}

export function referrerOf({ name, kind, dependencies = [] }: AnyLifecycleOptions): Referrer {
  return { kind, ...finalizing(`${kind.group}/${name}`), dependencies };
}

function finalizing(finalizer: string): Pick<Referrer, "finalizer" | "fieldManager"> {
  return { finalizer, fieldManager: `${finalizer}controller` };
}

/** The fields of one referrer that name objects of one kind. */
export interface TargetKind {
  kind: Kind;
  optional: boolean;
  fields: string[];
}

const isGuarded = ({ guarded }: Dependency): boolean => guarded !== false;

/** `[]` only tells a reader where the lists are: a path passes through any list that it meets. */
const pathOf = ({ field }: Dependency): string => field.replaceAll("[]", "");

function byKind(dependencies: readonly Dependency[]): TargetKind[] {
  return [...Map.groupBy(dependencies, ({ kind }) => kind)].map(([kind, same]) => ({
    kind,
    optional: same.some(({ optional }) => optional),
    fields: same.map(pathOf),
  }));
}

export function guardedKinds({ dependencies }: Referrer): TargetKind[] {
  return byKind(dependencies.filter(isGuarded));
}

/** A lifecycle as one referrer for each finalizer that it puts on its targets. */
export function byFinalizer(referrer: Referrer): Referrer[] {
  const groups = Map.groupBy(referrer.dependencies, ({ finalizer }) => finalizer ?? referrer.finalizer);
  return [...groups].map(([finalizer, dependencies]) => ({ ...referrer, finalizer, dependencies }));
}

/** What a lifecycle's dependencies add to its declaration. */
export function declareDependencies(referrer: Referrer): { reads: Source[]; rbac: Permission[] } {
  return {
    reads: byKind(referrer.dependencies).map(({ kind, optional }) => watch(kind, { optional })),
    rbac: guardedKinds(referrer).map(({ kind }) => ({ kind, verbs: ["patch"] })),
  };
}

/** The targets of `wanted`, each ready and guarded, or else every wait and error together. */
export async function requireDependencies<D extends readonly Dependency[]>(
  referrer: Referrer,
  client: Client,
  { object, id }: Recorded,
  wanted: D,
): Promise<TargetLists<D>> {
  async function resolve(dependency: Dependency, name: string, found: Map<string, KubeObject>): Promise<StepOutcome> {
    const { kind, ready } = dependency;
    // Until the object has an id, read live: a target that only the cache still shows would lead to the wrong id.
    const firstUse = !id && !object.metadata.deletionTimestamp;
    const target = await client.get(kind, name, { live: firstUse });
    if (!target) return wait(`Waiting for ${kind.kind}/${name} to be created`);
    // A guard may miss a referrer that came after deletion began.
    if (firstUse && isGuarded(dependency) && target.metadata.deletionTimestamp)
      throw new Error(`${kind.kind}/${name} is being deleted`);
    if (ready && !ready(target)) return wait(`Waiting for ${kind.kind}/${name} to be ready`);
    // Under one field manager, each of two finalizers would replace the other.
    const guard = dependency.finalizer ? finalizing(dependency.finalizer) : referrer;
    if (isGuarded(dependency)) await client.addFinalizer(target, guard.finalizer, { fieldManager: guard.fieldManager });
    found.set(name, target);
    return DONE;
  }

  const searches = wanted.map((dependency) => {
    if (!referrer.dependencies.includes(dependency)) {
      throw new TypeError(`${dependency.field} is required but not among \`dependencies\``);
    }
    return { dependency, names: namesIn(object, dependency), found: new Map<string, KubeObject>() };
  });
  const attempts = searches.flatMap(({ dependency, names, found }) =>
    [...new Set(names)].map((name) => attempt(() => resolve(dependency, name, found))),
  );
  const outcome = merge(...(await Promise.all(attempts)));
  if (blocks(outcome)) throw new Blocked(outcome);
  return searches.map(({ names, found }) => names.map((name) => found.get(name))) as TargetLists<D>;
}

/** Every name that a dependency's field holds, in order. */
export function namesIn(object: object, dependency: Dependency): string[] {
  let values: unknown[] = [object];
  for (const step of pathOf(dependency).split(".")) {
    values = values.flatMap((value) => (value as Record<string, unknown> | null)?.[step] ?? []);
  }
  if (values.every((value) => typeof value === "string")) return values.filter(Boolean);
  throw new TypeError(`${dependency.field} must hold a name or a list of names`);
}
