// Carries out a plan. Each step is safe to repeat, so a join that was cut short is finished by running it again.
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../kube/object.ts";
import { type AdminClient, v1 } from "../admin/client.ts";
import { patchFor } from "../cluster/fleet-file.ts";
import { labels } from "../manifests/objects.ts";
import { accepts, enrol } from "./enrolment.ts";
import {
  addressesIn,
  argumentsOf,
  deploymentIn,
  type RelayWorkload,
  rolesAndBundles,
  webhookConfigurations,
} from "./installed.ts";
import type { Plan } from "./plan.ts";
import { addressesOf } from "./registered-webhooks.ts";
import { type Named, nameOf, type TargetCluster } from "./target.ts";

/** Something that was done, or that a dry run would do. `what` is an object, or words for anything else. */
export interface Step {
  verb: "created" | "changed" | "unchanged" | "deleted" | "enrolled";
  what: Named | string;
}

export interface Installing {
  admin: AdminClient;
  target: TargetCluster;
  plan: Plan;
  dryRun?: boolean | undefined;
  onStep(step: Step): void;
}

export async function install(installing: Installing): Promise<void> {
  const { target, plan, onStep } = installing;
  await checkNamespaces(target, plan);
  await applyAll(installing, plan.groundwork);
  await updateRecord(installing);
  await storeCredential(installing);
  // The webhooks come first, since only the Deployment says which address they called before a move.
  await registerWebhooks(installing);
  await applyAll(installing, plan.workload);
  for (const what of plan.changedFlags) onStep({ verb: "changed", what });
}

/** The ClusterRole is narrowed before the Roles are made, so failing at one would leave a running relay with neither. */
export async function checkNamespaces(target: TargetCluster, { groundwork, relay }: Plan): Promise<void> {
  for (const name of new Set(groundwork.flatMap(({ metadata }) => metadata.namespace ?? []))) {
    if (name === relay.namespace || (await target.get({ apiVersion: "v1", kind: "Namespace", metadata: { name } })))
      continue;
    throw new Error(
      `the relay needs a Role in the namespace ${name}, which does not exist: create it, or mend the name`,
    );
  }
}

async function applyAll(
  { target, dryRun, onStep }: Installing,
  objects: readonly Named[],
  fieldManager?: string,
): Promise<void> {
  for (const what of objects) onStep({ verb: await target.apply(what, { fieldManager, dryRun }), what });
}

async function deleteAll({ target, dryRun, onStep }: Installing, objects: readonly Named[]): Promise<void> {
  for (const what of objects) {
    await target.delete(what, { dryRun });
    onStep({ verb: "deleted", what });
  }
}

async function updateRecord({ admin, plan: { cluster, enrolled }, dryRun, onStep }: Installing): Promise<void> {
  const patch = enrolled && patchFor(enrolled, cluster);
  if (!patch) return;
  if (!dryRun) await admin.call(v1.clusters[":id"].$patch, { param: { id: cluster.id }, json: patch });
  onStep({ verb: "changed", what: `${cluster.id}: ${JSON.stringify(patch)}` });
}

/** The one in the cluster stays if the Worker accepts it. The Worker shows a credential once, so a lost one is replaced. */
async function storeCredential(installing: Installing): Promise<void> {
  const { admin, target, plan, dryRun, onStep } = installing;
  const { cluster, enrolled, relay } = plan;
  const { id } = cluster;
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace: relay.namespace, name: relay.secret } };
  const found = await target.get<KubeObject & { data?: { credential?: string } }>(secret);
  const stored = atob(found?.data?.credential ?? "");
  if (enrolled && (await accepts(admin, id, stored))) return onStep({ verb: "unchanged", what: secret });
  const issue = () =>
    enrolled ? admin.call(v1.clusters[":id"].rotate.$post, { param: { id }, json: {} }) : enrol(admin, cluster);
  const credential = dryRun ? "a new one" : (await issue()).credential;
  if (!enrolled) onStep({ verb: "enrolled", what: id });
  const filled = { ...secret, data: { credential: btoa(credential) } };
  await applyAll(installing, [filled]);
}

async function registerWebhooks(installing: Installing): Promise<void> {
  const { admin, target, plan, dryRun, onStep } = installing;
  const { cluster, enrolled, relay, settings, deployment } = plan;
  const { namespace } = relay;
  // Asking for them the first time makes their secrets.
  if (dryRun && !enrolled?.webhooks) return onStep({ verb: "created", what: "the operator's webhooks, if it has any" });
  const { items } = await admin.call(v1.clusters[":id"].webhooks.$post, {
    param: { id: cluster.id },
    json: {
      url: settings.webhookUrl ?? admin.url,
      name: namespace,
      relayNamespace: namespace,
      caBundle: settings.webhookCaBundle,
    },
  });
  const wanted = items.filter(({ webhooks }) => webhooks?.length !== 0);
  const addresses = [admin.url, settings.webhookUrl, ...addressesIn(deployment)];
  const { own, others } = await webhookConfigurations(target, cluster.id, addresses);
  const taken = others.find((other) => wanted.some((one) => nameOf(one) === nameOf(other)));
  if (taken) {
    throw new Error(
      `the webhooks are not registered, because ${nameOf(taken)} calls ${addressesOf([taken]).join(", ")}. If that is this Worker, delete it and join again; another Worker's needs another name`,
    );
  }
  // The same manager as `outrigger webhooks` names, so that either can follow the other.
  await applyAll(installing, wanted, "outrigger-webhooks");
  // They are named for the relay's namespace. One with another name was registered by hand.
  const named = own.filter(({ metadata }) => metadata.name === namespace);
  await deleteAll(installing, without(named, wanted));
}

/**
 * Takes away the roles that are no longer wanted, and the bundles that no rollback can return to. While Pods with other
 * arguments run, one of them may be the active relay. The roles then stay, and are returned.
 */
export async function prune(installing: Installing): Promise<Named[]> {
  const { target, plan } = installing;
  const { namespace } = plan.relay;
  const revisions = await target.list<RelayWorkload>({ apiVersion: "apps/v1", kind: "ReplicaSet" }, labels, {
    namespace,
  });
  const mounted = revisions
    .flatMap(({ spec }) => spec.template.spec.volumes ?? [])
    .flatMap(({ configMap }) => configMap ?? [])
    .map(({ name }) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name } }));
  const wanted = [...plan.groundwork, ...plan.workload, ...mounted];
  const unwanted = without(await rolesAndBundles(target, namespace), wanted);
  const current = argumentsOf(await target.get<RelayWorkload>(deploymentIn(namespace)));
  const olderPodsRun = revisions.some((one) => one.status?.replicas && !isDeepStrictEqual(argumentsOf(one), current));
  const inUse = unwanted.filter(({ kind }) => olderPodsRun && kind !== "ConfigMap");
  await deleteAll(installing, without(unwanted, inUse));
  return inUse;
}

function without(found: readonly Named[], wanted: readonly Named[]): Named[] {
  const names = new Set(wanted.map(nameOf));
  return found.filter((one) => !names.has(nameOf(one)));
}
