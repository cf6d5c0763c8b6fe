import type { z } from "zod";
import { type Duration, parseDuration } from "../../kube/duration.ts";
import { isSecret, type Kind } from "../../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../../kube/object.ts";
import { isQualifiedName, requirementsOf, type Selector } from "../../kube/selector.ts";
import { isVirtual } from "../../kube/virtual.ts";
import type { PlacementScope } from "../../placements/client/types.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ControllerSpec, Role } from "../../protocol/manifest.ts";
import type { MetricDeclarations } from "../observe/metrics.ts";
import type { Context } from "./context.ts";
import { declaring, need } from "./declaration.ts";
import type { Result } from "./result.ts";
import { asWatch, type Source, type Watch } from "./source.ts";

/**
 * A run spends most of its time on the wire, so it takes many at once to keep the API server busy.
 * @internal
 */
export const DEFAULTS = { concurrency: 64, timeout: "1m", backoff: { base: "250ms", max: "5m" } } as const;

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | (string & {});

/** A permission, for a kind or spelt as in a Role. */
export type Permission =
  | { kind: Kind; subresource?: string; verbs: readonly Verb[] }
  | { apiGroups: readonly string[]; resources: readonly string[]; verbs: readonly Verb[] };

export interface FinalizerOptions {
  name: string;
  /** Earlier names, which are honoured and removed with this one. */
  formerly?: readonly string[];
  /** Add it just before the first side effect (a write to another object, an unsafe `fetch`), not before the run. */
  lazy?: boolean;
  /** The field manager that adds it. Default: the finalizer's name. */
  fieldManager?: string;
}

// biome-ignore lint/suspicious/noConfusingVoidType: lets a handler end without a return statement
type Returned = Result | undefined | void;

type HandlerResult = Returned | Promise<Returned>;

/**
 * Left to itself, the compiler answers a handler that returns the wrong thing by spelling out the object's whole type
 * several times. So `defineController` accepts any result, and this puts one sentence in the error.
 */
type CheckedResult<Actual> = [Actual] extends [HandlerResult | Promise<HandlerResult>]
  ? unknown
  : "reconcile and finalize return nothing, or a result such as requeueAfter(); write `await` before a call, not `return`";

export interface ControllerOptions<
  T extends KubeObject,
  Settings,
  State,
  M extends MetricDeclarations,
  Reconciled = HandlerResult,
  Finalized = HandlerResult,
> {
  /** The controller's identity in storage, metrics and settings. A new name starts with no timers and no state. */
  name: string;
  for: Source<T>;
  /** A change to one of these wakes its controlling owner. */
  owns?: readonly Source[];
  /** A change to one of these wakes the keys whose last run read it, listed it, or found it absent. */
  reads?: readonly Source[];
  /** A change to one of these wakes the keys that its `map` names. */
  watches?: readonly Watch[];

  reconcile(object: T, context: Context<Settings, State, M>): Reconciled;

  finalizer?: string | FinalizerOptions;
  /**
   * Runs instead of `reconcile` for an object that holds the finalizer and is being deleted or has left the selector.
   * Only returning nothing releases it; return `awaitChange()` or a requeue to keep waiting.
   */
  finalize?(object: T, context: Context<Settings, State, M>): Finalized;
  /** Finalizers that `reconcile` removes from its objects by hand, so that `outrigger release` knows of them. */
  releases?: readonly string[];
  /** Best effort: runs when the object is found to be gone, perhaps twice, and never if nothing saw it go. */
  gone?(key: ObjectKey, context: Context<Settings, State, M>): unknown;

  /** Read from the Worker's `OUTRIGGER_SETTINGS`, under the controller's name. */
  settings?: z.ZodType<Settings>;
  /** The shape of what `context.store` holds. A later version must accept what an earlier one stored. */
  store?: z.ZodType<State>;
  metrics?: M;

  /** Runs at a time in each cluster. */
  concurrency?: number;
  timeout?: Duration;
  backoff?: { base?: Duration; max?: Duration };
  /** Reconcile every object this often, at low priority. Unlike `requeueAfter` it stores nothing. Default: never. */
  resync?: Duration;
  /** Do not run again because of the run's own creates and conditional writes. */
  ignoreOwnWrites?: boolean;
  /** Default: the controller's name. `apply` takes over the fields of the managers in `formerly`. */
  fieldManager?: string | { name: string; formerly: readonly string[] };
  /**
   * Permissions beyond the implied ones: reading every source, every write to `owns`, the status and finalizers of
   * `for`, and Events.
   */
  rbac?: readonly Permission[];
  /** Run only in clusters with these labels. Two controllers may share a name if no cluster can match both. */
  clusters?: Selector;
  /** A name that several controllers share, and that stands for them all in settings, pauses and `--controller`. */
  partOf?: string;
  /** The most that `fleet.place` may place. Unless there is a `finalizer`, owners get one of the framework's. */
  places?: PlacementScope;
}

/** A checked controller, ready for `createOperator`. */
export interface Controller {
  readonly name: string;
  readonly kind: Kind;
  /** @internal `for` comes first. */
  readonly sources: readonly (Watch & { role: Role })[];
  /** @internal */
  readonly finalizer: FinalizerOptions | undefined;
  /** @internal */
  readonly fieldManager: { name: string; formerly: readonly string[] };
  /** @internal */
  readonly options: ControllerOptions<KubeObject, unknown, unknown, MetricDeclarations>;
  /** @internal What a built-in controller's spec says that no option can. */
  readonly builtIn?: Partial<ControllerSpec>;
}

/**
 * Declares a controller. Mistakes in the declaration throw here, which fails the deploy.
 *
 * @example
 * const greetings = defineController({
 *   name: "greeting",
 *   for: Greeting,
 *   owns: [ConfigMap],
 *   async reconcile(greeting, { client }) {
 *     const { name } = greeting.metadata;
 *     await client.apply(ConfigMap, { metadata: { name }, data: { text: greeting.spec.text } }, { owner: greeting });
 *   },
 * });
 */
export function defineController<
  T extends KubeObject,
  Settings = undefined,
  State = never,
  M extends MetricDeclarations = Record<never, never>,
  Reconciled extends HandlerResult | NonNullable<unknown> = HandlerResult,
  Finalized extends HandlerResult | NonNullable<unknown> = HandlerResult,
>(
  this: CheckedResult<Reconciled | Finalized>,
  options: ControllerOptions<T, Settings, State, M, Reconciled, Finalized>,
): Controller {
  return declaring(`controller "${options.name}"`, () => {
    need(NAME.test(options.name), "a name is up to 63 lower-case letters, digits, - and .");
    need(NAME.test(options.partOf ?? options.name), "`partOf` is a name, spelt as a controller's is");
    return build(options as unknown as Controller["options"]);
  });
}

/**
 * Declares a controller of Outrigger's own, which may have a name that no user can choose.
 * @internal
 */
export function defineBuiltIn(options: Controller["options"], builtIn: Partial<ControllerSpec>): Controller {
  return { ...build(options), builtIn };
}

function build(options: Controller["options"]): Controller {
  const { name, finalizer, fieldManager = name } = options;
  need(options.for, "`for` must be a kind");
  const withRole = (role: Role, sources: readonly Source[] = []) => sources.map((s) => ({ ...asWatch(s), role }));
  const controller: Controller = {
    name,
    kind: asWatch(options.for).watched,
    sources: [
      ...withRole("for", [options.for]),
      ...withRole("owns", options.owns),
      ...withRole("reads", options.reads),
      ...withRole("watches", options.watches),
    ],
    finalizer: typeof finalizer === "string" ? { name: finalizer } : (finalizer ?? placementsFinalizer(options)),
    fieldManager: typeof fieldManager === "string" ? { name: fieldManager, formerly: [] } : fieldManager,
    options,
  };
  check(controller);
  return controller;
}

/** It holds an owner until its placements are gone. */
function placementsFinalizer(options: Controller["options"]): FinalizerOptions | undefined {
  const needed = options.places && !isVirtual(asWatch(options.for).watched);
  return needed ? { name: `${options.name}.outrigger.dev/placements`, lazy: true } : undefined;
}

const NAME = /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/;

function check({ kind, sources, finalizer, options }: Controller): void {
  need(typeof options.reconcile === "function", "`reconcile` must be a function");
  need(!options.finalizer === !options.finalize, "`finalizer` and `finalize` go together");
  need(
    !finalizer || (isQualifiedName(finalizer.name) && finalizer.name.includes("/")),
    "write the finalizer as domain/name",
  );
  const { concurrency = 1, timeout = 1, resync = "1s", backoff } = options;
  need(Number.isInteger(concurrency) && concurrency > 0, "`concurrency` must be a positive whole number");
  need(
    parseDuration(timeout) > 0 && parseDuration(timeout) <= LIMITS.timeoutMs,
    "`timeout` must be above 0 and at most 10m",
  );
  need(parseDuration(resync) >= 1000, "`resync` must be at least 1s");
  need(parseDuration(backoff?.base ?? 1) > 0 && parseDuration(backoff?.max ?? 1) > 0, "`backoff` must be above 0");
  requirementsOf(options.clusters);
  requirementsOf(options.places?.clusters);
  need(!options.places || options.places.kinds?.length > 0, "`places` needs the `kinds` that it may place");
  need(
    !isVirtual(kind) || !(options.finalizer || options.owns),
    "`ThisCluster` is not in the API server, so it can have no `finalizer` and no `owns`; use `client.applySet`",
  );
  for (const { role, watched, options: source } of sources) {
    requirementsOf(source.labels);
    const partial = watched.metadataOnly || isSecret(watched);
    need(
      !partial || (source.index ?? []).every((path) => path.startsWith("metadata.")),
      `${watched.kind} is watched as metadata, so its \`index\` can only name paths under metadata`,
    );
    need(
      (role === "watches") === !!source.map,
      `${watched.kind}: \`watches\` needs a \`map\`, and nothing else takes one`,
    );
    need(role !== "reads" || !source.filter, `${watched.kind}: \`reads\` takes \`changes\`, but no \`filter\``);
  }
  for (const { name: metric, labels = [], buckets = [] } of Object.values(options.metrics ?? {})) {
    need(/^[a-zA-Z_]\w*$/.test(metric), `"${metric}" is not a valid metric name`);
    need(!/^(controller_runtime|workqueue|outrigger|process)_/.test(metric), `the prefix of ${metric} is reserved`);
    need(
      labels.every((l) => /^(?!(__.*|le|cluster)$)[a-zA-Z_]\w*$/.test(l)),
      `${metric} has a bad or reserved label`,
    );
    need(
      buckets.every((bound, i) => bound > (buckets[i - 1] ?? -Infinity)),
      `the buckets of ${metric} must ascend`,
    );
  }
}
