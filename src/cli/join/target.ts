import { type ApiServer, connect } from "../../apiserver/api-server.ts";
import { acceptFor, pathOf } from "../../apiserver/paths.ts";
import { isApiError } from "../../kube/errors.ts";
import { stringifyJson } from "../../kube/json.ts";
import { deepEqual, formatKey, type KubeObject } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";

export const FIELD_MANAGER = "outrigger-join";

/** As much of an object as names it. */
export interface Named {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string | undefined; labels?: object; annotations?: object };
}

type ObjectType = Pick<Named, "apiVersion" | "kind">;

/** The cluster that a command works on, as its administrator. */
export interface TargetCluster {
  readonly api: ApiServer;
  get<T = KubeObject>(object: Named): Promise<T | undefined>;
  /** The objects that have these labels, in one namespace or in all. */
  list<T = KubeObject>(
    type: ObjectType,
    labels: Record<string, string>,
    options?: { namespace?: string; metadataOnly?: boolean },
  ): Promise<(T & ObjectType)[]>;
  apply(
    object: Named,
    options?: { fieldManager?: string; dryRun?: boolean },
  ): Promise<"created" | "changed" | "unchanged">;
  delete(object: Named, options?: { dryRun?: boolean }): Promise<void>;
}

export interface TargetFlags {
  kubeconfig?: string;
  context?: string;
}

export async function openTarget(source: TargetFlags): Promise<TargetCluster> {
  // An empty path would mean the service account of the Pod that this may be running in.
  if (!source.kubeconfig) throw new Error("--kubeconfig is empty");
  // An unset shell variable must not stand for whichever cluster somebody last looked at.
  if (source.context === "") throw new Error("--context is empty");
  const api = await connect(source);

  async function get<T = KubeObject>(object: Named): Promise<T | undefined> {
    const answer = await api.request({ path: pathTo(object, object.metadata) }).catch(unlessMissing);
    return answer && (JSON.parse(answer.text) as T);
  }

  return {
    api,
    get,

    async list({ apiVersion, kind }, labels, { namespace, metadataOnly } = {}) {
      const labelSelector = Object.entries(labels)
        .map(([key, value]) => `${key}=${value}`)
        .join();
      const path = pathTo({ apiVersion, kind }, { namespace });
      const { text } = await api.request({ path, query: { labelSelector }, accept: acceptFor(metadataOnly, true) });
      return (JSON.parse(text).items ?? []).map((item: object) => ({ ...item, apiVersion, kind }));
    },

    async apply(object, { fieldManager = FIELD_MANAGER, dryRun } = {}) {
      const before = await get(object);
      // Its namespace may be missing too, and the API server would refuse it for that.
      if (dryRun && !before) return "created";
      const { text } = await api
        .request({
          method: "PATCH",
          path: pathTo(object, object.metadata),
          query: { fieldManager, force: "true", dryRun: dryRun ? "All" : undefined },
          contentType: "application/apply-patch+yaml",
          body: stringifyJson(object),
        })
        .catch((cause: unknown) => {
          throw new Error(`cannot apply ${nameOf(object)}`, { cause });
        });
      if (!before) return "created";
      return deepEqual(contentOf(before), contentOf(JSON.parse(text))) ? "unchanged" : "changed";
    },

    async delete(object, { dryRun } = {}) {
      const query = { dryRun: dryRun ? "All" : undefined };
      await api.request({ method: "DELETE", path: pathTo(object, object.metadata), query }).catch(unlessMissing);
    },
  };
}

/** What is left of an object without the parts that change by themselves. A dry run gives no new resourceVersion. */
function contentOf({ status, metadata, ...content }: KubeObject & { status?: unknown }): object {
  const { resourceVersion, generation, managedFields, ...rest } = metadata;
  return { ...content, metadata: rest };
}

export function nameOf({ kind, metadata }: Named): string {
  return `${kind} ${formatKey(metadata)}`;
}

/** The plural of every kind that an installation holds is its name and an s. */
function pathTo({ apiVersion, kind }: ObjectType, { namespace, name }: Partial<Named["metadata"]>): string {
  const resource = {
    group: groupOf(apiVersion),
    version: apiVersion.slice(apiVersion.indexOf("/") + 1),
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: namespace !== undefined,
  };
  return pathOf({ resource, namespace, name });
}

export function unlessMissing(error: unknown): undefined {
  if (!isApiError(error, "NotFound", "NotServed")) throw error;
  return undefined;
}
