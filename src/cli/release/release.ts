import pMap from "p-map";
import type { ApiServer } from "../../apiserver/api-server.ts";
import { groupVersions, kindsAllowing } from "../../apiserver/discovery.ts";
import { type Entry, objectOf } from "../../apiserver/entry.ts";
import { listAll } from "../../apiserver/listing.ts";
import { pathOf } from "../../apiserver/paths.ts";
import { isApiError, messageOf } from "../../kube/errors.ts";
import { resource as kindOf, type Resource, resourceName } from "../../kube/kind.ts";
import { requirementsOf } from "../../kube/selector.ts";
import { removeFinalizers } from "../../runtime/client/finalizers.ts";
import { directSession } from "../../testing/direct-client.ts";
import { MANAGED } from "../join/installed.ts";
import {
  addressesOf,
  byOwner,
  type Callee,
  WEBHOOK_KINDS,
  type WebhookConfiguration,
} from "../join/registered-webhooks.ts";

export interface Wanted {
  finalizers: string[];
  /** The resources that the controllers watch, if those are known. Failing to read any other is then no failure. */
  likely: string[] | undefined;
  namespaces: string[] | undefined;
  /** Whether to delete the Worker's webhook configurations. */
  webhooks: boolean;
  /** Whether a registered webhook is that Worker's. */
  isOurs(callee: Callee): boolean;
  dryRun: boolean;
}

export interface Released {
  objects: { resource: string; key: string; finalizers: string[]; terminating: boolean }[];
  webhooks: string[];
  keptWebhooks: string[];
  /** Those that are not known to be the Worker's, with the addresses that they call. */
  otherWebhooks: { name: string; calls: string[] }[];
  failures: string[];
}

const AT_ONCE = 16;
/** How long to allow for an API server, which calls a deleted webhook until its own watch shows the deletion. */
const WEBHOOK_LINGERS_MS = 5000;
const RETRY_MS = 250;

/** Goes on past each failure, so that one bad object or kind keeps nothing else from being released. */
export async function release(api: ApiServer, wanted: Wanted): Promise<Released> {
  const versions = await groupVersions(api);
  const result: Released = { objects: [], webhooks: [], keptWebhooks: [], otherWebhooks: [], failures: [] };
  // These go first: with nothing behind them, they may refuse the patches below.
  await deleteWebhooks(api, wanted, result);
  if (wanted.finalizers.length === 0) return result;
  const patient = result.webhooks.length > 0 ? retryingPatches(api, performance.now() + WEBHOOK_LINGERS_MS) : api;

  for (const { group, version } of versions.filter(({ stale }) => stale)) {
    if (wanted.likely?.some((name) => name.endsWith(`.${group}`)) ?? true)
      result.failures.push(`the API group ${group}: its server for ${version} does not answer`);
  }
  // Every kind is searched, since a controller may put its finalizer on any object.
  const current = versions.filter(({ stale }) => !stale);
  for (const resource of kindsAllowing(current, "list", "patch").filter(({ kind }) => kind !== "Event")) {
    const name = resourceName(resource);
    for (const namespace of wanted.namespaces ? (resource.namespaced ? wanted.namespaces : []) : [undefined]) {
      await releaseKind(patient, resource, namespace, wanted, result).catch((error: unknown) => {
        if (wanted.likely?.includes(name) ?? true) result.failures.push(`${name}: ${messageOf(error)}`);
      });
    }
  }
  return result;
}

/** Repeats a patch that fails with a 500, as it does when a webhook cannot be reached. `until` is the deadline. */
function retryingPatches(api: ApiServer, until: number): ApiServer {
  return {
    ...api,
    async request(request) {
      for (;;) {
        try {
          return await api.request(request);
        } catch (error) {
          const refused = request.method === "PATCH" && isApiError(error) && error.code === 500;
          if (!refused || performance.now() > until) throw error;
        }
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    },
  };
}

async function deleteWebhooks(api: ApiServer, wanted: Wanted, result: Released): Promise<void> {
  const all: (WebhookConfiguration & { resource: Resource; name: string })[] = [];
  for (const resource of WEBHOOK_KINDS) {
    try {
      const { entries } = await listAll(api, { resource, labels: requirementsOf(MANAGED), managers: [] });
      all.push(...entries.map((entry) => ({ ...objectOf(entry), resource, name: `${resource.plural}/${entry.name}` })));
    } catch (error) {
      if (wanted.webhooks) result.failures.push(`${resource.plural}: ${messageOf(error)}`);
    }
  }
  const { own, others } = byOwner(all, wanted.isOurs);
  result.otherWebhooks = others.map((one) => ({ name: one.name, calls: addressesOf([one]) }));
  if (!wanted.webhooks) return void result.keptWebhooks.push(...own.map(({ name }) => name));
  const addresses = addressesOf(own);
  if (addresses.length > 1) {
    throw new Error(
      `the operator's webhooks are registered for ${addresses.join(" and ")}. Nothing was changed: name the Worker with --webhook-url`,
    );
  }
  for (const { resource, metadata, name } of own) {
    try {
      const path = pathOf({ resource, name: metadata.name });
      if (!wanted.dryRun) await api.request({ method: "DELETE", path }).catch(unlessGone);
      result.webhooks.push(name);
    } catch (error) {
      result.failures.push(`${name}: ${messageOf(error)}`);
    }
  }
}

async function releaseKind(
  api: ApiServer,
  resource: Resource,
  namespace: string | undefined,
  wanted: Wanted,
  result: Released,
): Promise<void> {
  const held = ({ finalizers = [] }: Entry): string[] => finalizers.filter((name) => wanted.finalizers.includes(name));
  const { entries } = await listAll(api, { resource, namespace, metadataOnly: true, managers: [] }, (entry) =>
    held(entry).length > 0 ? entry : undefined,
  );
  const kind = kindOf(resource.group, resource.version, resource.kind, resource.plural, resource.namespaced);
  const session = directSession(api, [kind], "outrigger-release");
  async function releaseObject(entry: Entry): Promise<void> {
    const { key, terminating } = entry;
    try {
      if (!wanted.dryRun) await removeFinalizers(session, objectOf(entry), wanted.finalizers);
      result.objects.push({ resource: resourceName(resource), key, finalizers: held(entry), terminating });
    } catch (error) {
      result.failures.push(`${resourceName(resource)} ${key}: ${messageOf(error)}`);
    }
  }
  await pMap(entries, releaseObject, { concurrency: AT_ONCE });
}

function unlessGone(error: unknown): void {
  if (!isApiError(error, "NotFound")) throw error;
}
