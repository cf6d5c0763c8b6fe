import { type Client, defineController, isApiError, metadataOf, requeue, watch } from "outrigger";
import { Namespace, Secret } from "outrigger/kinds";

/** On a Secret and on a namespace: the Secret is copied there if the two have the same value. */
export const GROUP = "mirror.example.com/group";

export const secretMirror = defineController({
  name: "secret-mirror",
  // Whoever can write a Secret here can put it in other namespaces, so take sources from one namespace only.
  for: watch(Secret, {
    namespaces: ["platform"],
    labels: { matchExpressions: [{ key: GROUP, operator: "Exists" }] },
  }),
  owns: [Secret],
  reads: [metadataOf(Namespace)],
  finalizer: "mirror.example.com/copies",

  async reconcile(source, { client, events }) {
    // Watches carry only a Secret's metadata. Its data leaves the cluster with this read.
    const secret = await client.get(Secret, source);
    if (!secret) return;
    const group = source.metadata.labels?.[GROUP] ?? "";
    const namespaces = await client.list(metadataOf(Namespace), { labels: { [GROUP]: group } });
    const targets = namespaces
      .filter(({ metadata }) => !metadata.deletionTimestamp && metadata.name !== source.metadata.namespace)
      .map(({ metadata }) => ({ namespace: metadata.name, name: source.metadata.name }));

    await client.prune(Secret, { owner: source, keep: targets });
    const copied = await Promise.all(targets.map((key) => copy(client, secret, key.namespace)));
    const taken = targets.filter((_, i) => !copied[i]).map(({ namespace }) => namespace);
    if (taken.length === 0) return;
    events.warning("NameTaken", `Another Secret has this name in: ${taken.join(", ")}`);
    // That other Secret wakes nobody when it goes, so look again with backoff.
    return requeue();
  },

  // No garbage collector follows an owner across namespaces.
  async finalize(source, { client }) {
    await client.prune(Secret, { owner: source });
  },
});

async function copy(client: Client, source: Secret, namespace: string): Promise<boolean> {
  const metadata = { namespace, name: source.metadata.name };
  try {
    await client.apply(Secret, { metadata, type: source.type, data: source.data }, { owner: source });
    return true;
  } catch (error) {
    if (isApiError(error, "NotOwned")) return false;
    throw error;
  }
}
