import { ApiError, isApiError } from "../../kube/errors.ts";
import { isSecret, type Kind, metadataOf, type Resource, resource, resourceName } from "../../kube/kind.ts";
import { formatKey, type KubeObject } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import { textsOf } from "../../protocol/frames.ts";
import { ResourceRef, refOf } from "../../protocol/query.ts";
import type { ClientSession } from "../session.ts";
import { groupKindOf, type ObjectRef } from "./manifest.ts";
import { WATCHED } from "./membership.ts";

type KindName = Pick<ObjectRef, "apiVersion" | "kind">;

/** What one call of `applySet` has learnt of the cluster. It asks about each kind, and each list, once. */
export class ClusterView {
  readonly #session: ClientSession;
  readonly #setId: string;
  readonly #kinds = new Map<string, Promise<Kind | undefined>>();
  readonly #lists = new Map<string, Promise<Map<string, KubeObject>>>();

  constructor(session: ClientSession, setId: string) {
    this.#session = session;
    this.#setId = setId;
  }

  /** The kind as the cluster serves it in this version, or `undefined` if it does not. A "no" is not remembered. */
  async kind({ apiVersion, kind }: KindName): Promise<Kind | undefined> {
    return this.#discover(groupOf(apiVersion), apiVersion.split("/").at(-1), kind);
  }

  /** The same, in another version if that one is no longer served. */
  async kindInAnyVersion(name: KindName): Promise<Kind | undefined> {
    return (await this.kind(name)) ?? this.#discover(groupOf(name.apiVersion), undefined, name.kind);
  }

  /** The object, if it bears the set's id in `label`. From then on the key runs when any such object changes. */
  async find(kind: Kind, ref: ObjectRef, label: string): Promise<KubeObject | undefined> {
    const id = `${kind.apiVersion} ${resourceName(kind)} ${ref.namespace} ${label}`;
    const list = this.#lists.get(id) ?? this.#list(isSecret(kind) ? metadataOf(kind) : kind, ref.namespace, label);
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
    const found = watched ?? (await this.#askRelay(group, version, kind));
    return found && resource(found.group, found.version, found.kind, found.plural, found.namespaced);
  }

  async #askRelay(group: string, version: string | undefined, kind: string): Promise<Resource | undefined> {
    try {
      const { body } = await this.#session.transport.call({ op: "discover", group, version, kind });
      return body === "" ? undefined : ResourceRef.parse(JSON.parse(body));
    } catch (error) {
      // That is how a relay answers a call that it does not know.
      if (!isApiError(error, "BadRequest")) throw error;
      throw new ApiError({ code: 400, reason: "Refused", message: "this relay is too old for applySet: upgrade it" });
    }
  }

  async #list(kind: Kind, namespace: string | undefined, label: string): Promise<Map<string, KubeObject>> {
    const labels = [...WATCHED, { key: label, operator: "In", values: [this.#setId] }];
    const query = { resource: refOf(kind), metadataOnly: kind.metadataOnly, namespace, labels };
    const objects = new Map<string, KubeObject>();
    const receive = (text: string): void => {
      const object = this.#session.receive(kind, text);
      objects.set(formatKey(object.metadata), object);
    };
    const delivered = this.#session.snapshot?.watchedAnswer(query);
    if (delivered) {
      delivered.forEach(receive);
      return objects;
    }
    let cursor: number | undefined;
    do {
      const { head, body } = await this.#session.transport.call({ op: "read", query, watch: WATCHED, cursor });
      textsOf(body).forEach(receive);
      cursor = head.cursor;
    } while (cursor !== undefined);
    return objects;
  }
}

export function notServed(name: KindName): ApiError {
  const message = `the cluster does not serve ${groupKindOf(name)} in ${name.apiVersion}; is its CRD installed?`;
  return new ApiError({ code: 404, reason: "NotServed", message });
}
