import type { Kind } from "../../kube/kind.ts";
import type { Draft, KubeObject, MergePatch, ObjectKey } from "../../kube/object.ts";
import type { Selector } from "../../kube/selector.ts";
import type { ObjectManifest } from "../apply-set/manifest.ts";
import type { AppliedSet, ApplySetOptions } from "../apply-set/types.ts";

/** A name in the namespace of the object being reconciled, a namespace and name, or an object read earlier. */
export type Target = string | ObjectKey | KubeObject;

export interface ReadOptions {
  /** Ask the API server, not the cache. A run sees its own earlier writes without this. */
  live?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** Default: the namespace of the object being reconciled; every namespace if it has none, or with `owner`. `""` is every namespace. */
  namespace?: string;
  allNamespaces?: boolean;
  labels?: Selector;
  /** Dotted paths and the value each must have. Each value must be a string. A watched kind must list the paths in its `index`. */
  fields?: Readonly<Record<string, string>>;
  /** Only the objects that this one controls, in any namespace. */
  owner?: KubeObject;
  /** Leave out objects that fail their schema. By default one of them fails the list, so none is overlooked. */
  skipInvalid?: boolean;
}

export interface WriteOptions {
  /** Default: the controller's field manager. */
  fieldManager?: string;
  /** Such as `status` or `scale`. */
  subresource?: string;
}

export interface CreateOptions extends Pick<WriteOptions, "fieldManager"> {
  /** Makes this object the controlling owner. Across namespaces nothing collects the child: `prune` in `finalize`. */
  owner?: KubeObject;
}

export interface ApplyOptions extends CreateOptions {
  /** With `owner`: take over an existing object that has no controller, instead of failing with `NotOwned`. */
  adopt?: boolean;
}

export interface DeleteOptions {
  /** Preconditions. Deleting an object that was read earlier checks its uid by default. */
  uid?: string;
  resourceVersion?: string;
  /** Default: `Background`. */
  propagationPolicy?: "Background" | "Foreground" | "Orphan";
  gracePeriodSeconds?: number;
}

export type JsonPatch = readonly (
  | { op: "add" | "replace" | "test"; path: string; value: unknown }
  | { op: "remove"; path: string }
  | { op: "move" | "copy"; path: string; from: string }
)[];

type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : never;

/**
 * The cluster, as one run sees it. Every failure is an `ApiError`. Methods that take an object and no kind need one
 * that this client returned or whose kind the controller declares; a changed copy will do.
 */
export interface Client {
  /** The object, or `undefined` if there is none. */
  get<T extends KubeObject>(kind: Kind<T, KubeObject>, target: Target, options?: ReadOptions): Promise<T | undefined>;

  /** The matching objects, ordered by namespace and name. Large lists are paged for you. */
  list<T extends KubeObject>(kind: Kind<T, KubeObject>, options?: ListOptions): Promise<T[]>;

  create<T extends KubeObject, W extends KubeObject>(
    kind: Kind<T, W>,
    object: NoInfer<Draft<T>>,
    options?: CreateOptions,
  ): Promise<W>;

  /** Replaces an object, or fails with `Conflict` if it changed since it was read. */
  update<T extends KubeObject>(object: T, options?: WriteOptions): Promise<T>;

  /**
   * Sends a JSON merge patch, or a JSON Patch if given a list. Put `metadata.resourceVersion` in a merge patch to
   * make it conditional.
   */
  patch<T extends KubeObject, W extends KubeObject>(
    kind: Kind<T, W>,
    target: Target,
    patch: NoInfer<MergePatch<T>> | JsonPatch,
    options?: WriteOptions & {
      /** Merge lists by their keys. Only built-in kinds accept this. */
      strategic?: boolean;
    },
  ): Promise<W>;

  /**
   * Makes an object match `wanted` by forced server-side apply: creates it, repairs drift, and removes the fields
   * applied before and now left out. Sends nothing when nothing differs. Fields added by others stay.
   */
  apply<T extends KubeObject, W extends KubeObject>(
    kind: Kind<T, W>,
    wanted: NoInfer<Draft<T>> & { metadata: { name: string } },
    options?: ApplyOptions,
  ): Promise<W>;

  /**
   * Makes the cluster hold exactly these objects under the set's name, whatever their kinds. It applies them in a
   * workable order and deletes those that it applied before and that are now left out. Until a run succeeds without
   * this call, a change to any of them runs the key again. It throws an `ApplySetError` if some could not be applied.
   *
   * @example
   * const { health, message } = await client.applySet("monitoring", manifests, { namespace: "monitoring" });
   */
  applySet(
    name: string,
    objects: readonly (ObjectManifest | KubeObject)[],
    options?: ApplySetOptions,
  ): Promise<AppliedSet>;

  /** `apply` for the status of an object that was read. Sends nothing when nothing differs. */
  applyStatus<T extends KubeObject>(
    object: T,
    status: NoInfer<Draft<StatusOf<T>>>,
    options?: Pick<WriteOptions, "fieldManager">,
  ): Promise<T>;

  /** Replaces the whole status, or fails with `Conflict` if the object changed. Sends nothing when it is equal. */
  updateStatus<T extends KubeObject>(
    object: T,
    status: NoInfer<StatusOf<T>>,
    options?: Pick<WriteOptions, "fieldManager">,
  ): Promise<T>;

  /**
   * Lets `change` edit a copy of the object and, if it differs, updates it. On a conflict it reads the object again
   * and repeats. Gives `undefined` if the object is gone or was re-created.
   */
  edit<T extends KubeObject>(object: T, change: (copy: T) => unknown, options?: WriteOptions): Promise<T | undefined>;

  /** Gives `false` if the object was already gone. */
  delete(kind: Kind, target: Target, options?: DeleteOptions): Promise<boolean>;

  /**
   * Deletes the objects of `kind` that `owner` controls, except those in `keep`, and gives the ones deleted. If the
   * kind is watched with labels, pass them, or each call lists it from the API server.
   */
  prune(kind: Kind, options: { owner: KubeObject; keep?: readonly Target[]; labels?: Selector }): Promise<KubeObject[]>;

  /** Adds a finalizer to any object, if absent, without disturbing the others. */
  addFinalizer<T extends KubeObject>(
    object: T,
    finalizer: string,
    options?: Pick<WriteOptions, "fieldManager">,
  ): Promise<T>;

  /** Removes a finalizer, whoever added it. An object that is gone counts as done. */
  removeFinalizer(object: KubeObject, finalizer: string): Promise<void>;

  /**
   * Makes writes one after another, stopping at the first failure, for the price of one round trip. Each step makes
   * one call, on the client that it is given. It starts before the earlier steps have ended, so it cannot use their results.
   *
   * @example
   * await client.inOrder(
   *   (client) => client.apply(ConfigMap, wanted, { owner: greeting }),
   *   (client) => client.applyStatus(greeting, { ready: true }),
   * );
   */
  inOrder<Results extends unknown[]>(
    ...steps: { [Step in keyof Results]: (client: Client) => Promise<Results[Step]> }
  ): Promise<Results>;

  /** Reads a subresource that has a shape of its own, such as `scale`. */
  getSubresource(kind: Kind, target: Target, subresource: string): Promise<unknown>;

  /**
   * Reads the last `tailLines` lines of a Pod's log, 1,000 by default, and of those the first MiB. It needs the
   * permission `{ kind: Pod, subresource: "log", verbs: ["get"] }`.
   */
  podLog(
    pod: Target,
    options?: { container?: string; previous?: boolean; tailLines?: number; sinceSeconds?: number },
  ): Promise<string>;

  /** Posts to a subresource, such as `eviction` or `token`. */
  createSubresource(kind: Kind, target: Target, subresource: string, body: object): Promise<unknown>;
}
