import type { ApiServer } from "../apiserver/api-server.ts";
import { type Served, servedIn } from "../apiserver/discovery.ts";
import { pathOf } from "../apiserver/paths.ts";
import { sendWrite } from "../apiserver/writes.ts";
import { objectsIn, readManifestFiles } from "../files/manifest-files.ts";
import { type CrdManifest, crds } from "../kube/crd.ts";
import { stringifyJson } from "../kube/json.ts";
import type { Kind } from "../kube/kind.ts";
import { groupOf } from "../kube/owner.ts";
import { waitFor } from "./wait.ts";

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  status?: unknown;
}

/** A YAML file, a folder of them, or an object. */
export type Manifests = string | object | readonly (string | object)[];

/** Reads objects as `kubectl apply -f` does. `wanted` picks among those in files. */
async function readManifests(given: Manifests, wanted?: { kind: string }): Promise<Manifest[]> {
  const lists = await Promise.all(
    [given].flat().map(async (item: string | object): Promise<Manifest[]> => {
      if (typeof item !== "string") return [item as Manifest];
      const inputs = await readManifestFiles(item, { recursive: false });
      const manifests = inputs.flatMap(({ origin, documents }) =>
        documents
          .filter((document) => document !== null)
          .flatMap((document) => (typeof document === "object" ? objectsIn(document) : [{}]))
          .filter((object: Partial<Manifest>) => !wanted || object.kind === wanted.kind)
          .map((object) => checkedManifest(object, origin)),
      );
      if (wanted && manifests.length === 0)
        throw new Error(`found no ${wanted.kind} in ${item}; a folder is read without its subfolders`);
      return manifests;
    }),
  );
  return lists.flat();
}

function checkedManifest(object: Partial<Manifest>, origin: string): Manifest {
  if (object.apiVersion && object.kind && object.metadata?.name) return object as Manifest;
  throw new Error(`${origin} holds a document that lacks an apiVersion, a kind or a metadata.name`);
}

/** Server-side applies objects in order, and then the status of those that have one. */
export async function applyManifests(api: ApiServer, given: Manifests): Promise<void> {
  for (const manifest of await readManifests(given)) {
    const { resource, subresources } = await discover(api, manifest);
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
    if (subresources.includes("status") && manifest.status && resource.kind !== "CustomResourceDefinition") {
      await sendWrite(api, { ...call, subresource: "status" }, stringifyJson(manifest), settings);
    }
  }
}

/** A namespace, with the account that Pods need, which the controller manager would make only a moment later. */
export function namespaceManifests(name: string): Manifest[] {
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: name } },
  ];
}

export function isKind(item: unknown): item is Kind {
  return typeof item === "object" && item !== null && "plural" in item;
}

function discover(api: ApiServer, { apiVersion, kind }: Manifest): Promise<Served> {
  return waitFor(`the cluster to serve ${kind} in ${apiVersion}`, async () => {
    const served = await servedIn(api, groupOf(apiVersion), apiVersion.split("/").at(-1));
    return served.find(({ resource }) => resource.kind === kind);
  });
}

/**
 * Installs CRDs, given as kinds or as manifests, and waits until their objects can be listed. Whatever else a file or
 * a folder holds, such as a kustomization, is skipped.
 */
export async function installCrds(api: ApiServer, given: readonly (Kind | string | object)[]): Promise<void> {
  const sources = [...crds(given.filter(isKind)), ...given.filter((item) => !isKind(item))];
  const definitions = await readManifests(sources, { kind: "CustomResourceDefinition" });
  await applyManifests(api, definitions);
  for (const definition of definitions) {
    const { group, names, versions } = (definition as CrdManifest).spec;
    const resource = { group, ...names, version: versions.find(({ served }) => served)?.name ?? "", namespaced: false };
    const listed = (): Promise<boolean> =>
      api.request({ path: pathOf({ resource }), query: { limit: "1" } }).then(
        () => true,
        () => false,
      );
    await waitFor(`the CRD ${definition.metadata.name} to be served`, listed);
    await discover(api, { ...definition, apiVersion: `${group}/${resource.version}`, kind: names.kind });
    // Without it the CRD works all the same, only later.
    await backdate(api, definition.metadata.name).catch(() => {});
  }
}

/**
 * For five seconds after a CRD is established, an API server holds each create of its kind for two, so that its peers
 * can catch up. This one has no peers.
 */
async function backdate(api: ApiServer, name: string): Promise<void> {
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}/status`;
  const { status } = JSON.parse((await api.request({ path })).text) as { status: { conditions: { type: string }[] } };
  const index = status.conditions.findIndex(({ type }) => type === "Established");
  const value = new Date(Date.now() - 60_000).toISOString();
  const body = JSON.stringify([{ op: "replace", path: `/status/conditions/${index}/lastTransitionTime`, value }]);
  await api.request({ method: "PATCH", path, contentType: "application/json-patch+json", body });
}
