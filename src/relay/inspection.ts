import { isApiError } from "../kube/errors.ts";
import { resourceName } from "../kube/kind.ts";
import type { HeldFinalizers, MissingPermissions } from "../protocol/reports.ts";
import { listAll } from "./listing.ts";
import type { RelayState } from "./state.ts";
import { isExcluded } from "./workloads.ts";

/** The finalizers that would block deletions if the controllers stopped. It asks the API server, past any selector. */
export async function heldFinalizers(state: RelayState): Promise<HeldFinalizers> {
  const held: HeldFinalizers = [];
  const specs = [...[...state.workloads.values()].map(({ spec }) => spec), ...state.retired.values()];
  for (const spec of specs.filter((one) => !isExcluded(state, one))) {
    const names = [...spec.finalizers, ...(spec.guards ?? [])];
    const resource = spec.sources[0]?.resource;
    if (!resource || names.length === 0) continue;
    const lists = await Promise.all(
      ((resource.namespaced && state.options.namespaces) || [undefined]).map((namespace) =>
        listAll(state.api, { resource, namespace, metadataOnly: true, managers: [] }, (entry) =>
          entry.finalizers ? entry : undefined,
        ).catch((error: unknown) => {
          if (isApiError(error, "NotServed")) return { entries: [] };
          throw error;
        }),
      ),
    );
    for (const finalizer of names) {
      const holders = lists
        .flatMap(({ entries }) => entries)
        .filter(({ finalizers }) => finalizers?.includes(finalizer));
      const examples = holders.slice(0, 10).map(({ key }) => key);
      if (holders.length > 0)
        held.push({
          controller: spec.name,
          finalizer,
          resource: resourceName(resource),
          count: holders.length,
          examples,
        });
    }
  }
  return held;
}

/** Asks the API server about each permission that the controllers declare. */
export async function missingPermissions(state: RelayState): Promise<MissingPermissions> {
  const answers = new Map<string, Promise<boolean>>();
  const allowed = (resourceAttributes: object): Promise<boolean> => {
    const body = JSON.stringify({ spec: { resourceAttributes } });
    const answer =
      answers.get(body) ??
      state.api
        .request({ method: "POST", path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body })
        .then(({ text }) => (JSON.parse(text) as { status?: { allowed?: boolean } }).status?.allowed === true);
    answers.set(body, answer);
    return answer;
  };

  const missing = new Map<string, MissingPermissions[number]>();
  for (const { spec } of state.workloads.values()) {
    for (const { group, resource: path, verbs, clusterScoped } of isExcluded(state, spec) ? [] : spec.grants) {
      const [resource = "", subresource] = path.split("/");
      const { namespaces: scope, readOnly } = state.options;
      const onlyReads = (readOnly && !spec.dryRun) || (scope && clusterScoped);
      const needed = onlyReads ? verbs.filter((verb) => ["get", "list", "watch"].includes(verb)) : verbs;
      const checks = ((!clusterScoped && scope) || [undefined]).flatMap((namespace) =>
        needed.map((verb) => ({ namespace, verb })),
      );
      await Promise.all(
        checks.map(async ({ namespace, verb }) => {
          if (await allowed({ group, resource, subresource, verb, namespace })) return;
          const name = resourceName({ group, plural: resource }) + (subresource ? `/${subresource}` : "");
          const entry = { controller: spec.name, verb, resource: name, namespace };
          missing.set(JSON.stringify(entry), entry);
        }),
      );
    }
  }
  return [...missing.values()];
}
