import { messageOf } from "../../kube/errors.ts";
import { parseJson } from "../../kube/json.ts";
import type { KubeObject, ObjectKey } from "../../kube/object.ts";
import type { Mapped, Mapping } from "../../protocol/batch.ts";
import { textsOf } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Controller } from "../declare/controller.ts";
import type { WatchEvent } from "../declare/source.ts";

/** Runs a source's filter and mapping on one event. */
export function runMapping(controller: Controller, { source, event: type }: Mapping, body: string): Mapped {
  try {
    const { filter, map } = controller.sources[source]?.options ?? {};
    const [object, old] = textsOf(body).map(parseJson) as [KubeObject, KubeObject?];
    if (filter && !sync(filter({ type, object, old } as WatchEvent<KubeObject>))) return { pass: false };
    if (!map) return { pass: true };
    const keys = (old ? [old, object] : [object]).flatMap((version) =>
      [sync(map(version)) ?? []].flat().map((key) => checked(controller, key, version)),
    );
    if (keys.length > LIMITS.keysPerMapping) throw new RangeError(`it named over ${LIMITS.keysPerMapping} keys`);
    return { pass: true, keys };
  } catch (error) {
    return { pass: true, error: messageOf(error).slice(0, LIMITS.errorLength) };
  }
}

function sync<T>(value: T): T {
  if (value instanceof Promise) throw new TypeError("filters and mappings must be synchronous");
  return value;
}

/** A key without a namespace is in that of the object that was mapped. */
function checked({ kind }: Controller, key: ObjectKey, from: KubeObject): ObjectKey {
  const namespace = kind.namespaced ? key.namespace || from.metadata.namespace : undefined;
  if (typeof key.name !== "string") throw new TypeError("it gave a key with no name");
  if (kind.namespaced && typeof namespace !== "string") throw new TypeError(`it gave ${key.name} no namespace`);
  return { namespace, name: key.name };
}
