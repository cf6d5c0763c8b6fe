import type { Kind } from "../../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../../kube/object.ts";
import type { Selector } from "../../kube/selector.ts";

/** A change as a filter sees it. Objects found at start-up arrive as creates. They are not checked by their schema. */
export type WatchEvent<T> =
  | { type: "create"; object: T; old?: undefined }
  | { type: "update"; object: T; old: T }
  | { type: "delete"; object: T; old?: undefined };

export interface WatchOptions<T> {
  /** Selectors, applied by the API server. */
  labels?: Selector;
  fieldSelector?: string;
  namespaces?: readonly string[];
  /** Start without this kind if the cluster does not serve it, and read it as having no objects until it does. */
  optional?: boolean;
  /** Dotted paths that `client.list` can filter on. */
  index?: readonly string[];
  /** Pass an update only if one of these changed, or deletion began. Runs in the relay, so the rest cost nothing. */
  changes?: readonly ("generation" | "labels" | "annotations" | "finalizers")[];
  /** Pass only objects that are being deleted. Runs in the relay. */
  terminating?: boolean;
  /** Pass an event only if this says so. Runs in the Worker, and must be pure. */
  filter?(event: WatchEvent<T>): boolean;
  /** For `watches`: the keys to wake. Called with the old and the new object. Runs in the Worker, and must be pure. */
  map?(object: T): readonly ObjectKey[] | ObjectKey | undefined;
}

/** A kind and how to watch it. */
export interface Watch<T extends KubeObject = KubeObject> {
  readonly watched: Kind<KubeObject, T>;
  /** @internal */
  readonly options: WatchOptions<T>;
}

/** A kind, or a kind with options from `watch`. */
export type Source<T extends KubeObject = KubeObject> = Kind<KubeObject, T> | Watch<T>;

/**
 * Gives a kind options, for use in `for`, `owns`, `reads` or `watches`.
 *
 * @example
 * owns: [watch(Pod, { labels: { app: "web" } })],
 * watches: [watch(Node, { map: (node) => ({ namespace: "ops", name: node.metadata.name }) })],
 */
export function watch<T extends KubeObject>(kind: Kind<KubeObject, T>, options: WatchOptions<NoInfer<T>>): Watch<T> {
  return { watched: kind, options };
}

export function asWatch<T extends KubeObject>(source: Source<T>): Watch<T> {
  return "watched" in source ? source : { watched: source, options: {} };
}
