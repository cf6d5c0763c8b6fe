import * as z from "zod";
import { createOperator, defineController, defineKind } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";

const kind = (name) =>
  defineKind({
    group: "explorer.outrigger.dev",
    version: "v1",
    kind: name,
    spec: z.object({ text: z.string(), url: z.string().optional() }),
    status: z.object({ child: z.string().optional(), text: z.string().optional() }),
  });

/** Each mistake, as the options of a controller that makes it and of one that does not. */
const mistakes = {
  /** Trusts its status to say whether it has made its child. */
  Spawner: (wrong) => ({
    owns: [ConfigMap],
    async reconcile(owner, { client }) {
      if (owner.status?.child) return;
      const [existing] = wrong ? [] : await client.list(ConfigMap, { owner });
      const child = existing ?? (await client.create(ConfigMap, { metadata: { generateName: "child-" } }, { owner }));
      await client.applyStatus(owner, { child: child.metadata.name });
    },
  }),

  /** Adds to what it wrote before, so the result depends on which versions it happened to see. */
  Collector: (wrong) => ({
    owns: [ConfigMap],
    async reconcile(owner, { client }) {
      const { text } = owner.spec;
      const before = await client.get(ConfigMap, "texts");
      const data = { ...(wrong && before?.data), [text]: "seen" };
      await client.apply(ConfigMap, { metadata: { name: "texts" }, data }, { owner });
    },
  }),

  /** Remembers its last child in a module variable. */
  Renamer: (wrong) => {
    const lastChild = new Map();
    return {
      owns: [ConfigMap],
      async reconcile(owner, { client }) {
        const { uid } = owner.metadata;
        const name = owner.spec.text;
        await client.apply(ConfigMap, { metadata: { name } }, { owner });
        if (!wrong) await client.prune(ConfigMap, { owner, keep: [name] });
        else if (lastChild.has(uid) && lastChild.get(uid) !== name) await client.delete(ConfigMap, lastChild.get(uid));
        lastChild.set(uid, name);
      },
    };
  },

  /** Looks, writes, and then creates outside with no idempotency key. Only an overlap comes between the three. */
  Buyer: (wrong) => ({
    async reconcile(buyer, { client, fetch, idempotencyKey }) {
      if (await (await fetch(buyer.spec.url)).json()) return;
      const key = wrong ? crypto.randomUUID() : (await idempotencyKey("order")).key;
      await client.applyStatus(buyer, { text: "ordering" });
      await fetch(buyer.spec.url, { method: "POST", body: key });
    },
  }),

  /** Creates outside, and only then records the id. */
  Recorder: (wrong) => ({
    async reconcile(owner, { client, fetch }) {
      if (owner.status?.child) return;
      const body = wrong ? crypto.randomUUID() : owner.metadata.uid;
      const id = await (await fetch(owner.spec.url, { method: "POST", body })).text();
      await client.applyStatus(owner, { child: id });
    },
  }),

  /** Takes a call that got no answer to have done nothing. It writes nothing to the cluster. */
  Retrier: (wrong) => ({
    store: z.boolean(),
    async reconcile(owner, { fetch, store }) {
      if (store.get()) return;
      await fetch(owner.spec.url, { method: "POST", body: wrong ? crypto.randomUUID() : owner.metadata.uid });
      await store.set(true);
    },
  }),

  /** Takes a search that failed to have found nothing. */
  Searcher: (wrong) => ({
    async reconcile(owner, { fetch }) {
      const search = fetch(owner.spec.url).then((response) => response.json());
      if (await (wrong ? search.catch(() => 0) : search)) return;
      await fetch(owner.spec.url, { method: "POST", body: crypto.randomUUID() });
    },
  }),
};

export const kinds = {};
const controllers = Object.entries(mistakes).flatMap(([name, options]) =>
  [`Wrong${name}`, `Right${name}`].map((variant) => {
    kinds[variant] = kind(variant);
    return defineController({ name: variant.toLowerCase(), for: kinds[variant], ...options(variant.startsWith("W")) });
  }),
);

const operator = createOperator({ controllers });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
