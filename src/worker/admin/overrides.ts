import * as z from "zod";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { excerpt } from "../../kube/field-changes.ts";
import { deepEqual, own } from "../../kube/object.ts";
import { isQualifiedName } from "../../kube/selector.ts";
import { type ClusterRecord, type Configuration, SettingsByController } from "../../protocol/cluster.ts";
import { GivenValue, VALUE_LIMITS, ValueKey } from "../../protocol/cluster-values.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { refuse } from "../http.ts";

/** The overrides travel with every run. */
const MAX_SIZE = 64 * 1024;

const LabelKey = z.string().refine(isQualifiedName, "not a valid label key");
const LabelValue = z.string().regex(/^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/, "not a valid label value");
export const Labels = z.record(LabelKey, LabelValue);

/** `null` removes a label, a value, one setting, or all of a controller's settings. A value or a setting is replaced whole. */
export const ConfigurationPatch = z.strictObject({
  labels: z.record(LabelKey, LabelValue.nullable()).default({}),
  values: z.record(ValueKey, GivenValue.nullable()).default({}),
  settings: z.record(z.string(), SettingsByController.valueType.nullable()).default({}),
});

/** All that `cluster set` can change. */
export type Configured = Configuration & Pick<ClusterRecord, "values">;

export function patched(
  { labels, values = {}, settings }: Configured,
  patch: z.infer<typeof ConfigurationPatch>,
): Configured {
  const changed = Object.entries(patch.settings).map(([name, given]) => {
    const merged = given ? overlay(own(settings, name) ?? {}, given) : {};
    return [name, Object.keys(merged).length > 0 ? merged : null] as const;
  });
  return {
    labels: overlay(labels, patch.labels),
    values: overlay(values, patch.values),
    settings: overlay(settings, Object.fromEntries(changed)),
  };
}

function overlay<T>(base: Record<string, T>, patch: Record<string, T | null>): Record<string, T> {
  return Object.fromEntries(
    Object.entries({ ...base, ...patch }).filter((pair): pair is [string, T] => pair[1] !== null),
  );
}

/** Refuses a change that would stop a controller. What was already wrong does not block other changes. */
export function checkChange(
  env: Bindings,
  registry: Registry,
  before: Configuration,
  { values = {}, ...after }: Configured,
): void {
  const { length } = JSON.stringify(values);
  if (length > VALUE_LIMITS.size)
    refuse(413, `a cluster's values may have ${VALUE_LIMITS.size} characters as JSON, and these would have ${length}`);
  if (JSON.stringify(after).length > MAX_SIZE)
    refuse(413, `a cluster's labels and settings may take ${MAX_SIZE} bytes`);
  for (const name of new Set([...Object.keys(before.settings), ...Object.keys(after.settings)])) {
    const affected = [name, ...registry.partsOf(name)].filter((each) => registry.find(env, after, each));
    const [had, has] = [own(before.settings, name) ?? {}, own(after.settings, name) ?? {}];
    if (affected.length === 0 && Object.entries(has).some(([key, value]) => !deepEqual(value, own(had, key))))
      refuse(400, noSuchController(env, registry, after, name));
    for (const each of affected) {
      const problem = registry.find(env, after, each)?.settings.problem;
      if (problem && problem !== registry.find(env, before, each)?.settings.problem) refuse(400, problem);
    }
  }
}

export function noSuchController(env: Bindings, registry: Registry, cluster: Configuration, name: string): string {
  const names = [...new Set(registry.controllers.map((controller) => controller.name))];
  if (names.includes(name)) return `the \`clusters\` selector of ${name} does not match this cluster's labels`;
  const here = names.filter((other) => registry.find(env, cluster, other));
  return `no controller is named ${name}; this cluster has ${here.join(", ") || "none"}`;
}

/** A change in the words of `outrigger cluster set`, where a dash after a name removes it. */
export function formatPatch({ labels, values, settings }: z.infer<typeof ConfigurationPatch>): string {
  const changedLabels = Object.entries(labels).map(([key, value]) => (value === null ? `${key}-` : `${key}=${value}`));
  const changedSettings = Object.entries(settings).flatMap(([controller, given]) =>
    Object.entries(given ?? { "*": null }).map(
      ([key, value]) => `${controller}.${key}${value === null ? "-" : `=${JSON.stringify(value)}`}`,
    ),
  );
  // The audit record cuts a long text, and one long value must not hide the keys after it.
  const changedValues = Object.entries(values).map(
    ([key, value]) => `values:${key}${value === null ? "-" : `=${excerpt(value)}`}`,
  );
  return [...changedLabels, ...changedSettings, ...changedValues].join(" ");
}
