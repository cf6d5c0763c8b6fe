import {
  type Client,
  controllerOf,
  type Draft,
  deepEqual,
  isApiError,
  type Kind,
  type KubeObject,
} from "../../index.ts";
import { Deployment, type PodTemplateSpec, Role, RoleBinding, ServiceAccount } from "../../kinds.ts";
import type { Redkey, RedkeySpec } from "./kinds.ts";
import type { RedkeyContext } from "./metrics.ts";
import { baseLabels, ROBIN_RULES, robinMetadata, robinName, robinPod } from "./robin-objects.ts";
import { isSamePod } from "./same-pod.ts";

/** Kubernetes keeps this annotation on every Deployment, so it is neither written nor removed. */
const REVISION = "deployment.kubernetes.io/revision";

/** In the order of deletion: the Deployment first, while its pod still has its rights. */
const ROBIN_KINDS = [Deployment, RoleBinding, Role, ServiceAccount];

type Keys = Record<string, string | undefined>;
type Labelled = { labels?: Keys; annotations?: Keys };

export async function ensureRbac({ client }: RedkeyContext, redkey: Redkey, spec: RedkeySpec): Promise<void> {
  const metadata = robinMetadata(redkey, spec);
  const { name } = metadata;
  const ensure = async <T extends KubeObject>(kind: Kind<T>, fields: Draft<T>): Promise<void> => {
    const before = await client.get(kind, name);
    const hasFields = Object.entries(fields as object).every(([field, value]) =>
      deepEqual(before?.[field as keyof T], value),
    );
    if (before && hasFields && isInPlace(before, metadata, redkey)) return;
    const applied = await client.apply(kind, { ...fields, metadata }, { owner: ownerFor(before, redkey) });
    const removals = foreignKeys(applied.metadata, metadata);
    if (removals) await client.patch<KubeObject, KubeObject>(kind, name, { metadata: removals });
  };

  await ensure(ServiceAccount, {});
  await ensure(Role, { rules: ROBIN_RULES });

  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name };
  const binding = await client.get(RoleBinding, name);
  // A roleRef cannot be changed.
  if (binding && !deepEqual(binding.roleRef, roleRef) && isManagedBy(binding, redkey)) {
    await client.delete(RoleBinding, binding);
  }
  const subjects = [{ kind: "ServiceAccount", name, namespace: redkey.metadata.namespace }];
  await ensure(RoleBinding, { roleRef, subjects });
}

export async function ensureDeployment(context: RedkeyContext, redkey: Redkey, spec: RedkeySpec): Promise<void> {
  const { client, metrics } = context;
  const { annotations, ...identity } = robinMetadata(redkey, spec);
  const metadata = { ...identity, annotations: { ...annotations, [REVISION]: undefined } };
  const template = robinPod(redkey, spec);
  const before = await client.get(Deployment, metadata.name);
  // A selector cannot be changed.
  const selector = before?.spec?.selector ?? { matchLabels: baseLabels(redkey) };
  const wanted = { metadata, spec: { replicas: 1, selector, template } };
  const apply = () => client.apply(Deployment, wanted, { owner: ownerFor(before, redkey) });
  if (!before) {
    await apply();
    return metrics.deploymentChanges.add(1, { action: "create" });
  }

  if (isInPlace(before, metadata, redkey) && before.spec?.replicas === 1 && isSamePod(template, before.spec.template)) {
    return;
  }

  // `apply` leaves what others added, and on drift that goes too.
  const removals = foreignKeys(before.metadata, metadata);
  const whole = { metadata: removals, spec: { template: { ...template, $patch: "replace" } } };
  const reset = () => client.patch(Deployment, before, whole, { strategic: true });

  let after = await apply().catch(async (error) => {
    // An edit can leave a pod that ours does not merge with: a renumbered port would have its name twice.
    if (!isApiError(error, "Invalid")) throw error;
    await reset();
    return apply();
  });
  // An apply that gives up a field, or is the first, leaves what the Go operator wrote, and so may change nothing else.
  const hasApplied = hasChanged(before, after) || !deepEqual(appliedFields(before), appliedFields(after));
  const hasExtras = hasApplied && !isSamePod(template, after.spec?.template);
  if (hasExtras || removals || isIntruded(after.spec?.template ?? {}, template)) after = await reset();
  if (hasChanged(before, after)) metrics.deploymentChanges.add(1, { action: "patch" });
}

function appliedFields({ metadata }: Deployment): unknown[] {
  return (metadata.managedFields ?? []).flatMap(({ operation, fieldsV1 }) => (operation === "Apply" ? [fieldsV1] : []));
}

/** A Deployment's generation follows its spec and its annotations. Its resourceVersion also follows its status. */
function hasChanged({ metadata: before }: Deployment, { metadata: after }: Deployment): boolean {
  return before.generation !== after.generation || !deepEqual(before.labels, after.labels);
}

/**
 * Whether an object is the Redkey's to keep up, and has just the wanted labels and annotations. If the rest of it is
 * right too, it is not applied: on an object that the Go operator made, that would be a write for `managedFields` alone.
 */
function isInPlace(object: KubeObject, wanted: Labelled, redkey: Redkey): boolean {
  const hasWanted = (field: keyof Labelled): boolean =>
    Object.entries(wanted[field] ?? {}).every(
      ([key, text]) => text === undefined || object.metadata[field]?.[key] === text,
    );
  return (
    isManagedBy(object, redkey) &&
    hasWanted("labels") &&
    hasWanted("annotations") &&
    !foreignKeys(object.metadata, wanted)
  );
}

/** Deletes those of Robin's objects that pass `test`. */
export async function deleteRobin(
  client: Client,
  redkey: Redkey,
  test: (object: KubeObject, redkey: Redkey) => boolean,
): Promise<void> {
  for (const kind of ROBIN_KINDS) {
    const object = await client.get<KubeObject>(kind, robinName(redkey));
    if (object && test(object, redkey)) await client.delete(kind, object);
  }
}

export function isOwnedBy(object: KubeObject, redkey: Redkey): boolean {
  return controllerOf(object)?.uid === redkey.metadata.uid;
}

/** A Redkey also keeps up an object of Robin's name that nothing controls, such as one left by an orphaning delete. */
export function isManagedBy(object: KubeObject, redkey: Redkey): boolean {
  return !controllerOf(object) || isOwnedBy(object, redkey);
}

/** Only what the Redkey creates becomes its own. Naming it for another controller's object makes `apply` refuse. */
function ownerFor(existing: KubeObject | undefined, redkey: Redkey): Redkey | undefined {
  return existing && !controllerOf(existing) ? undefined : redkey;
}

/** A patch that removes the labels and annotations beyond `wanted`, if there are any. */
function foreignKeys(actual: Labelled = {}, wanted: Labelled = {}) {
  const [labels = [], annotations = []] = (["labels", "annotations"] as const).map((field) =>
    Object.keys(actual[field] ?? {}).filter((key) => !Object.hasOwn(wanted[field] ?? {}, key)),
  );
  if (labels.length + annotations.length === 0) return undefined;
  const nulls = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, null]));
  return { labels: nulls(labels), annotations: nulls(annotations) };
}

/** Whether others gave the pod a label or an annotation, or put an item ahead of ours in a list that `apply` merges. */
function isIntruded(actual: Draft<PodTemplateSpec>, wanted: Draft<PodTemplateSpec>): boolean {
  const lists = ({ spec }: Draft<PodTemplateSpec>) => {
    const { env, ports, volumeMounts } = spec?.containers?.[0] ?? {};
    const { containers, volumes, imagePullSecrets } = spec ?? {};
    return [containers, volumes, imagePullSecrets, env, ports, volumeMounts];
  };
  const found = lists(actual);
  const displaced = lists(wanted).some((items, list) =>
    items?.some(({ name }, i) => name && name !== found[list]?.[i]?.name),
  );
  return displaced || !!foreignKeys(actual.metadata, wanted.metadata);
}
