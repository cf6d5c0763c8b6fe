import { ApiError } from "../../kube/errors.ts";
import { parseJson } from "../../kube/json.ts";
import { isSecret, type Kind, metadataOf, type Resource, resource } from "../../kube/kind.ts";
import { formatKey, type KubeObject } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import type { LabelRequirement } from "../../kube/selector.ts";
import { WATCHED } from "../../protocol/apply-set.ts";
import type { DiscoverCall } from "../../protocol/calls.ts";
import { type Query, queryId, ResourceRef, refOf } from "../../protocol/query.ts";
import { readPages } from "../client/paged-read.ts";
import type { ClientSession } from "../client/session.ts";
import { groupKindOf, type KindName, type ObjectRef } from "./manifest.ts";
import { PART_OF, SET_ID, type SetIdentity } from "./membership.ts";

/** What one call of `applySet` has learnt of the cluster. It asks about each kind, and each list, once. */
export class SetView {
  readonly #session: ClientSession;
  readonly #kinds = new Map<string, Promise<Kind | undefined>>();
  readonly #lists = new Map<string, Promise<Map<string, KubeObject>>>();
  /** For each list, the `namespace/name` of the members that it need not hold. */
  readonly #passedOver = new Map<string, Set<string>>();

  constructor(session: ClientSession) {
    this.#session = session;
  }

  /** The kind as the cluster serves it in this version, or `undefined` if it does not. A "no" is not remembered. */
  async kind({ apiVersion, kind }: KindName): Promise<Kind | undefined> {
    return this.#discover(groupOf(apiVersion), apiVersion.split("/").at(-1), kind);
  }

  /** The same, in another version if that one is no longer served. */
  async kindInAnyVersion(name: KindName): Promise<Kind | undefined> {
    return (await this.kind(name)) ?? this.#discover(groupOf(name.apiVersion), undefined, name.kind);
  }

  /** Every kind that a Namespace can hold. */
  async namespacedKinds(): Promise<Kind[]> {
    return ResourceRef.array()
      .parse(await this.#askRelay({ op: "discover" }))
      .map(kindFrom);
  }

  /** Leaves a settled member unread, unless it is asked for by name. Call this before its list is read. */
  passOver(list: Query, name: string): void {
    const keys = this.#passedOver.get(queryId(list)) ?? new Set();
    this.#passedOver.set(queryId(list), keys.add(formatKey({ namespace: list.namespace, name })));
  }

  /** The object, if it is a member of the set. From then on the key runs when any member of its kind changes. */
  member(kind: Kind, ref: ObjectRef, set: SetIdentity): Promise<KubeObject | undefined> {
    return this.#find(seenAs(kind), ref, PART_OF, set);
  }

  /** Like `member`, but it may give metadata alone, which is all that it takes to remove even a large object. */
  droppedMember(kind: Kind, ref: ObjectRef, set: SetIdentity): Promise<KubeObject | undefined> {
    const whole = membersQuery(kind, ref, set);
    const isAtHand = this.#lists.has(queryId(whole)) || this.#session.snapshot?.watchedAnswer(whole);
    return this.#find(isAtHand ? seenAs(kind) : metadataOf(kind), ref, PART_OF, set);
  }

  record(kind: Kind, set: SetIdentity): Promise<KubeObject | undefined> {
    return this.#find(kind, set.record, SET_ID, set);
  }

  /** Puts what an apply has given into the list, for a second apply to start from. */
  async learn(kind: Kind, ref: ObjectRef, set: SetIdentity, member: KubeObject): Promise<void> {
    (await this.#lists.get(queryId(membersQuery(kind, ref, set))))?.set(formatKey(ref), member);
  }

  /** Takes an object out of the lists, since it has been deleted or is about to be applied a second time. */
  async forget({ namespace, name, uid }: KubeObject["metadata"]): Promise<void> {
    const key = formatKey({ namespace, name });
    for (const list of await Promise.allSettled(this.#lists.values())) {
      if (list.status === "fulfilled" && list.value.get(key)?.metadata.uid === uid) list.value.delete(key);
    }
  }

  /** Reads from the API server and gives what `pick` makes of the answer, which is then forgotten. */
  glance<T>(kind: Kind, where: Where, pick: (objects: KubeObject[]) => T): Promise<T> {
    return this.#glance({ resource: refOf(kind), metadataOnly: kind.metadataOnly, ...where }, undefined, pick);
  }

  /** `glance` at the relay's cache. The key runs again when one of these objects changes. */
  follow<T>(kind: Kind, where: Where, pick: (objects: KubeObject[]) => T): Promise<T> {
    return this.#glance({ resource: refOf(kind), ...where }, where.labels, pick);
  }

  async #glance<T>(
    query: Query,
    watch: LabelRequirement[] | undefined,
    pick: (objects: KubeObject[]) => T,
  ): Promise<T> {
    const { transport, memory } = this.#session;
    const texts = await readPages(transport, { op: "read", query, watch, live: !watch, whole: !watch }, memory);
    try {
      return pick(texts.map((text) => parseJson(text) as KubeObject));
    } finally {
      memory?.giveBack(texts.reduce((sum, text) => sum + text.length, 0));
    }
  }

  async #find(kind: Kind, ref: ObjectRef, label: string, set: SetIdentity): Promise<KubeObject | undefined> {
    const query = queryOf(kind, ref, label, set);
    const passedOver = [...(this.#passedOver.get(queryId(query)) ?? [])];
    const [id, except] = passedOver.includes(formatKey(ref))
      ? [`all ${queryId(query)}`, []]
      : [queryId(query), passedOver];
    const list = this.#lists.get(id) ?? this.#list(kind, query, except);
    this.#lists.set(id, list);
    return (await list).get(formatKey(ref));
  }

  async #discover(group: string, version: string | undefined, kind: string): Promise<Kind | undefined> {
    const id = `${group}/${version}/${kind}`;
    const asked = this.#kinds.get(id) ?? this.#ask(group, version, kind);
    this.#kinds.set(id, asked);
    const found = await asked;
    if (!found) this.#kinds.delete(id);
    return found;
  }

  async #ask(group: string, version: string | undefined, kind: string): Promise<Kind | undefined> {
    const watched = version === undefined ? undefined : this.#session.snapshot?.watchedKind({ group, version, kind });
    const found =
      watched ?? ResourceRef.optional().parse(await this.#askRelay({ op: "discover", group, version, kind }));
    return found && kindFrom(found);
  }

  async #askRelay(call: DiscoverCall): Promise<unknown> {
    const { body } = await this.#session.transport.call(call);
    return body === "" ? undefined : JSON.parse(body);
  }

  async #list(kind: Kind, query: Query, except: string[]): Promise<Map<string, KubeObject>> {
    const { snapshot, transport, memory } = this.#session;
    const call = { op: "read", query, watch: WATCHED, except: except.length > 0 ? except : undefined } as const;
    const texts = snapshot?.watchedAnswer(query, except.length) ?? (await readPages(transport, call, memory));
    const objects = texts.map((text) => this.#session.receive(kind, text));
    return new Map(objects.map((object) => [formatKey(object.metadata), object]));
  }
}

type Where = Omit<Query, "resource" | "metadataOnly">;

function queryOf(kind: Kind, { namespace }: ObjectRef, label: string, set: SetIdentity): Query {
  const labels = [...WATCHED, { key: label, operator: "In", values: [set.id] }];
  return { resource: refOf(kind), metadataOnly: kind.metadataOnly, namespace, labels };
}

/** The list that holds a member. */
export function membersQuery(kind: Kind, ref: ObjectRef, set: SetIdentity): Query {
  return queryOf(seenAs(kind), ref, PART_OF, set);
}

export function isListOf({ id }: SetIdentity, { labels = [] }: Query): boolean {
  return labels.some(({ key, values }) => key === PART_OF && values?.[0] === id);
}

function kindFrom({ group, version, kind, plural, namespaced }: Resource): Kind {
  return resource(group, version, kind, plural, namespaced);
}

/** A set never reads a Secret's data. */
export function seenAs(kind: Kind): Kind {
  return isSecret(kind) ? metadataOf(kind) : kind;
}

export function notServed(name: KindName): ApiError {
  const message = `the cluster does not serve ${groupKindOf(name)} in ${name.apiVersion}; is its CRD installed?`;
  return new ApiError({ code: 404, reason: "NotServed", message });
}
