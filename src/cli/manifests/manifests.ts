import { formatObjects, formatYaml } from "../../files/yaml.ts";
import { VERSION } from "../../protocol/versions.ts";
import { type AdminFlags, adminClient } from "../admin/client.ts";
import { loadOperator } from "../project/load-operator.ts";
import { type Declared, declarationsOf, declaredByWorker, grantsFor } from "./grants.ts";
import { accountObjects, NAME, type RelayObject, workloadObjects } from "./objects.ts";
import { checkComplete, checkSettings, type RelaySettings } from "./settings.ts";

export interface ManifestFlags extends AdminFlags, RelaySettings {
  operator?: string;
  rbacOnly?: boolean;
  helmValues?: boolean;
  json?: boolean;
}

export async function manifestsFor(flags: ManifestFlags): Promise<string> {
  checkSettings(flags);
  if (!flags.rbacOnly) checkComplete(flags);
  const grants = grantsFor(await declaredBy(flags), flags.controller);
  const account = accountObjects(flags, grants);
  if (flags.rbacOnly) return formatObjects(account, flags);
  // A relay for another cluster needs its roles there, and none where it runs.
  const needed = account.filter(({ kind }) => !flags.kubeconfigSecret || kind === "ServiceAccount");
  if (!flags.helmValues) return formatObjects([...needed, ...(await workloadObjects(flags))], flags);
  // With Helm, an image that has no tag is that of the chart's version.
  const image = flags.image && (/[:@][^/]*$/.test(flags.image) ? flags.image : `${flags.image}:${VERSION}`);
  const values = helmValuesOf(flags, [...needed, ...(await workloadObjects({ ...flags, image }))]);
  return flags.json ? `${JSON.stringify(values)}\n` : formatYaml(values);
}

async function declaredBy(flags: ManifestFlags): Promise<Declared[]> {
  if (flags.operator !== undefined) return declarationsOf((await loadOperator(flags.operator)).operator);
  if (!flags.url)
    throw new Error("whose permissions? Give the Worker's address with --url, or a module with --operator");
  return declaredByWorker(adminClient({ ...flags, beforeDeploy: true }));
}

/**
 * What deploy/chart places, and what it checks first. The objects are a list because Helm merges maps, and so would
 * keep a role or a field from the values of an earlier release. The chart has its own copy of the bundle's files.
 */
function helmValuesOf({ helmRelease: release = NAME, namespace, cluster }: RelaySettings, all: RelayObject[]): object {
  const objects = all.map(({ data, binaryData, ...object }) => object);
  return { generated: { version: VERSION, release, namespace, cluster, objects } };
}
