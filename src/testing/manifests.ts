import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { crds } from "../kube/crd.ts";
import { isApiError } from "../kube/errors.ts";
import { stringifyJson } from "../kube/json.ts";
import type { Kind, Resource } from "../kube/kind.ts";
import { groupOf } from "../kube/owner.ts";
import type { ApiServer } from "../relay/api-server.ts";
import { pathOf } from "../relay/paths.ts";
import { sendWrite } from "../relay/writes.ts";
import { waitFor } from "./wait.ts";

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  status?: unknown;
}

/** A YAML file, a folder of them, or an object. */
export type Manifests = string | object | readonly (string | object)[];

export async function readManifests(given: Manifests): Promise<Manifest[]> {
  const lists = await Promise.all(
    [given].flat().map(async (item: string | object): Promise<Manifest[]> => {
      if (typeof item !== "string") return [item as Manifest];
      if ((await stat(item)).isDirectory()) {
        return readManifests(
          (await readdir(item))
            .filter((name) => /\.(ya?ml|json)$/.test(name))
            .sort()
            .map((name) => join(item, name)),
        );
      }
      return parseAllDocuments(await readFile(item, "utf8"), { merge: true }).flatMap((document) => {
        if (document.errors[0]) throw new Error(`${item}: ${document.errors[0].message}`);
        return document.toJS({ maxAliasCount: -1 }) ?? [];
      });
    }),
  );
  return lists.flat();
}

/** Server-side applies objects in order, and then the status of those that have one. */
export async function applyManifests(api: ApiServer, given: Manifests): Promise<void> {
  for (const manifest of await readManifests(given)) {
    const { resource, hasStatus } = await discover(api, manifest);
    const { name, namespace = "default" } = manifest.metadata;
    const call = {
      op: "write",
      verb: "apply",
      resource,
      name,
      namespace: resource.namespaced ? namespace : undefined,
      fieldManager: "outrigger-test",
    } as const;
    const settings = { timeoutMs: 60_000, managers: [] };
    await sendWrite(api, call, stringifyJson(manifest), settings);
    if (hasStatus && manifest.status && resource.kind !== "CustomResourceDefinition") {
      await sendWrite(api, { ...call, subresource: "status" }, stringifyJson(manifest), settings);
    }
  }
}

async function discover(
  api: ApiServer,
  { apiVersion, kind }: Manifest,
): Promise<{ resource: Resource; hasStatus: boolean }> {
  const group = groupOf(apiVersion);
  return waitFor(`the cluster to serve ${kind} in ${apiVersion}`, async () => {
    const { text } = await api.request({ path: `/${group ? "apis" : "api"}/${apiVersion}` }).catch((error: unknown) => {
      if (isApiError(error, "NotServed")) return { text: "{}" };
      throw error;
    });
    const { resources = [] } = JSON.parse(text) as {
      resources?: { name: string; kind: string; namespaced: boolean }[];
    };
    const found = resources.find((one) => one.kind === kind && !one.name.includes("/"));
    const version = apiVersion.slice(apiVersion.indexOf("/") + 1);
    return (
      found && {
        resource: { group, version, kind, plural: found.name, namespaced: found.namespaced },
        hasStatus: resources.some(({ name }) => name === `${found.name}/status`),
      }
    );
  });
}

/** Installs CRDs, given as kinds or as manifests, and waits until their objects can be listed. */
export async function installCrds(api: ApiServer, given: readonly (Kind | string | object)[]): Promise<void> {
  const isKind = (item: unknown): item is Kind => typeof item === "object" && item !== null && "plural" in item;
  const definitions = await readManifests([...crds(given.filter(isKind)), ...given.filter((item) => !isKind(item))]);
  await applyManifests(api, definitions);
  for (const definition of definitions) {
    type Spec = {
      group: string;
      names: { kind: string; plural: string };
      versions: { name: string; served: boolean }[];
    };
    const { group, names, versions } = (definition as Manifest & { spec: Spec }).spec;
    const resource = { group, ...names, version: versions.find(({ served }) => served)?.name ?? "", namespaced: false };
    const listed = (): Promise<boolean> =>
      api.request({ path: pathOf({ resource }), query: { limit: "1" } }).then(
        () => true,
        () => false,
      );
    await waitFor(`the CRD ${definition.metadata.name} to be served`, listed);
  }
}
