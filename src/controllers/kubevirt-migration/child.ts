import { type Client, deepEqual, isApiError, type ObjectKey } from "../../index.ts";
import { Child, type Entry, type Parent } from "./kinds.ts";

// `migration.`, in the singular, is not the API group.
const UID = "migration.kubevirt.io/multi-namespace-storage-mig-plan-uid";
const NAME = "migration.kubevirt.io/multi-namespace-storage-mig-plan-name";
const NAMESPACE = "migration.kubevirt.io/multi-namespace-storage-mig-plan-namespace";

const LONGEST_NAME = 253;

/** Where a parent's child is. The controller that moves the data computes the same name, so it cannot change. */
export function childKey({ metadata: { name: parent } }: Parent, namespace: string): ObjectKey {
  const plain = `${parent}-${namespace}`;
  if (plain.length <= LONGEST_NAME) return { namespace, name: plain };
  const tail = `-${fnv1a(parent)}-${namespace}`;
  return { namespace, name: parent.slice(0, LONGEST_NAME - tail.length) + tail };
}

function fnv1a(text: string): string {
  const hash = new TextEncoder().encode(text).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

/** The parents that a child names: in its annotations, and in the labels that older KubeVirt releases wrote. */
export function parentsOf({ metadata }: Child): ObjectKey[] {
  return [metadata.annotations, metadata.labels].flatMap((keys) =>
    keys?.[NAME] && keys[NAMESPACE] ? [{ namespace: keys[NAMESPACE], name: keys[NAME] }] : [],
  );
}

/** The name is an annotation because it can outgrow a label's 63 characters. */
function linkTo({ metadata: { uid, name, namespace } }: Parent) {
  return { labels: { [UID]: uid }, annotations: { [NAME]: name, [NAMESPACE]: namespace } };
}

export async function createChild(client: Client, parent: Parent, entry: Entry): Promise<Child | undefined> {
  const key = childKey(parent, entry.name);
  // An entry's `keepSource` may be only the default, so it cannot overrule the parent.
  const retentionPolicy = parent.spec?.retentionPolicy === "deleteSource" ? "deleteSource" : entry.retentionPolicy;
  try {
    return await client.create(Child, {
      metadata: { ...key, ...linkTo(parent) },
      spec: { virtualMachines: entry.virtualMachines, retentionPolicy },
    });
  } catch (error) {
    if (isApiError(error, "AlreadyExists")) return client.get(Child, key, { live: true });
    throw error;
  }
}

/** Whether a child that has the right name is this parent's. One with no UID must name the parent, or be what it asks for. */
export function belongsTo(child: Child, { metadata }: Parent, entry: Entry): boolean {
  const { labels = {} } = child.metadata;
  if (labels[UID]) return labels[UID] === metadata.uid;
  return labels[NAME] === metadata.name || hasMachinesOf(child, entry);
}

export function hasMachinesOf({ spec }: Child, entry: Entry): boolean {
  const sorted = (machines: Entry["virtualMachines"] = []) => machines.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return deepEqual(sorted(spec?.virtualMachines), sorted(entry.virtualMachines));
}

/** Points a parent's own child at it. */
export async function repairLink(client: Client, parent: Parent, child: Child): Promise<void> {
  const { name, namespace } = parent.metadata;
  const { labels = {}, annotations = {}, resourceVersion } = child.metadata;
  if (labels[UID] && annotations[NAME] === name && annotations[NAMESPACE] === namespace) return;
  // Conditional, as another parent of this name may have claimed the child since it was read.
  await client.patch(Child, child, { metadata: { ...linkTo(parent), resourceVersion } });
}
