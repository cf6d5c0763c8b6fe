import { existsSync } from "node:fs";
import { type Kind, resourceName } from "../../kube/kind.ts";
import { isRecord } from "../../kube/object.ts";
import { isVirtual } from "../../kube/virtual.ts";
import { checkClasses, readProject } from "../../testing/project.ts";
import type { Operator } from "../../worker/operator.ts";
import { loadModules } from "./load-module.ts";

/** An operator, loaded in this process for the sake of its declarations. */
export interface LoadedOperator {
  operator: Operator;
  /** Of the Worker's module. */
  exports: Record<string, unknown>;
}

/** The wrangler configuration in the working directory, in wrangler's order of preference. */
export function configurationHere(): string | undefined {
  return ["wrangler.json", "wrangler.jsonc", "wrangler.toml"].find((name) => existsSync(name));
}

/** `entry` is a wrangler configuration, or a Worker's module. */
export async function loadOperator(entry: string): Promise<LoadedOperator> {
  const project = await readProject(entry);
  const [exports = {}] = await loadModules([project.main], project.build);
  // The default export may be a Worker's own handlers, but every operator exports this class.
  const { operator } = (exports.Reconciler ?? {}) as { operator?: Operator };
  if (!operator)
    throw new Error(`${entry} exports no operator: export the Durable Objects of what createOperator returns`);
  checkClasses(project, Object.keys(exports));
  return { operator, exports };
}

/** The kinds that an operator reconciles or converts, and those that its module exports, in every declared version. */
export function ownKinds(loaded: LoadedOperator): Kind[] {
  const { operator, exports } = loaded;
  const own = customKinds([
    ...operator.controllers.map(({ sources }) => sources[0]?.watched),
    ...(operator.webhooks ?? []).flatMap(({ versions }) => versions ?? []),
    ...Object.values(exports),
  ]).map(resourceName);
  return declaredKinds(loaded).filter((kind) => own.includes(resourceName(kind)));
}

/** Every kind made by `defineKind` that an operator declares, or that its module exports. */
export function declaredKinds({ operator, exports }: LoadedOperator): Kind[] {
  return customKinds([
    ...operator.controllers.flatMap(({ sources, options }) => [
      ...sources.map(({ watched }) => watched),
      ...(options.rbac ?? []).flatMap((rule) => ("kind" in rule ? [rule.kind] : [])),
    ]),
    ...(operator.webhooks ?? []).flatMap(({ versions }) => versions ?? []),
    ...Object.values(exports),
  ]);
}

export function isCustomKind(value: unknown): value is Kind {
  return isRecord(value) && typeof value.plural === "string" && isRecord(value.fields);
}

function customKinds(values: readonly unknown[]): Kind[] {
  const custom = values.filter(isCustomKind).filter((kind) => !isVirtual(kind));
  return [...new Map(custom.map((kind) => [`${kind.apiVersion}/${kind.plural}`, kind])).values()];
}
