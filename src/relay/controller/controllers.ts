import { remember } from "../../common/remember.ts";
import { resourceName } from "../../kube/kind.ts";
import { formatKey } from "../../kube/object.ts";
import type { FailingKey } from "../../protocol/evidence.ts";
import { answersTo } from "../../protocol/groups.ts";
import type { ControllerSpec, Manifest } from "../../protocol/manifest.ts";
import type { VirtualObjects } from "../cache/virtual-objects.ts";
import { ControllerState, type ControllerStateOptions } from "./controller.ts";
import { inheritFailure, sweepKeys } from "./wakes.ts";

export interface ControllersOptions extends ControllerStateOptions {
  /** The only controllers that the cluster's owner lets run, if there is such a limit. */
  allowed: readonly string[] | undefined;
  /** Whether this controller may run even if `allowed` does not name it. */
  isExempt(spec: ControllerSpec): boolean;
  virtualObjects: Pick<VirtualObjects, "isUnused">;
}

/**
 * Code that comes back within this time of being replaced is taking turns with other code, as in a gradual deploy.
 * Objects are then enqueued only once one version has answered alone for this long.
 */
const STEADY_CODE_MS = 60_000;

/** The controllers that the Worker's manifest names. */
export class Controllers {
  readonly #options: ControllersOptions;
  readonly #byName = new Map<string, ControllerState>();
  /** When each of the latest versions of the Worker's code was replaced. */
  readonly #replacedAt = new Map<string, number>();
  #manifest: Manifest | undefined;
  #active = false;
  /** The keys that were failing when this term began, and whose controller has yet to appear in a manifest. */
  #inherited: FailingKey[] | undefined;

  constructor(options: ControllersOptions) {
    this.#options = options;
  }

  get manifest(): Manifest | undefined {
    return this.#manifest;
  }

  all(): ControllerState[] {
    return [...this.#byName.values()];
  }

  named(name: string): ControllerState | undefined {
    return this.#byName.get(name);
  }

  isExcluded(spec: ControllerSpec): boolean {
    const { allowed, isExempt } = this.#options;
    return allowed?.some((word) => answersTo(spec, word)) === false && !isExempt(spec);
  }

  /** Whether a hidden controller has got its first object, and waits for the manifest to be adopted again. */
  get hasNewcomer(): boolean {
    return this.#manifest?.controllers.some((spec) => !this.#byName.has(spec.name) && !this.#isHidden(spec)) ?? false;
  }

  /** A controller of a virtual kind appears with its first object, so a cluster that has no use for it never sees it. */
  #isHidden({ sources: [primary] }: ControllerSpec): boolean {
    return primary !== undefined && this.#options.virtualObjects.isUnused(primary.resource);
  }

  /** Brings watches and queues in line with a manifest. Pending work is kept, as are the caches that are still needed. */
  adopt(manifest: Manifest): void {
    const previous = this.#manifest;
    this.#manifest = manifest;
    this.#warnOfUnknownNames(previous, manifest);
    const deployed = previous !== undefined && previous.code !== manifest.code;
    const delayMs = deployed ? this.#delayAfterDeploy(previous.code, manifest.code) : 0;
    const replaced = new Map(this.#byName);
    this.#byName.clear();

    for (const spec of manifest.controllers) {
      if (this.#isHidden(spec)) continue;
      const old = replaced.get(spec.name);
      const kept = old && kindOf(old.spec) === kindOf(spec) ? old : undefined;
      const controller = kept ?? new ControllerState(spec, this.#options);
      if (kept) replaced.delete(spec.name);
      if (spec.problem && kept?.spec.version !== spec.version) {
        this.#options.log("error", spec.problem, { controller: spec.name });
      }
      if (!kept) controller.beginTerm(this.#active);
      controller.configure(spec, {
        runs: !spec.problem && !this.isExcluded(spec),
        pauses: manifest.paused,
        cause: !kept ? "start" : deployed ? "deploy" : "settings",
        delayMs,
      });
      this.#byName.set(spec.name, controller);
    }

    this.#passOnInherited();

    // These are closed last, so that a successor can take over their caches.
    for (const [name, controller] of replaced) {
      if (!this.#byName.has(name)) this.#warnOfFinalizer(controller.spec);
      controller.close();
    }
  }

  /** The relay has a new epoch, or has lost its epoch. */
  beginTerm(active: boolean): void {
    this.#active = active;
    this.#inherited = undefined;
    for (const controller of this.#byName.values()) controller.beginTerm(active);
  }

  /** The hub says this on every connection. Only the first of a term is news, and a later one could be out of date. */
  inheritFailures(keys: FailingKey[]): void {
    if (!this.#active || this.#inherited) return;
    const { scope } = this.#options;
    this.#inherited = keys.filter(({ namespace }) => namespace === undefined || scope?.includes(namespace) !== false);
    this.#passOnInherited();
  }

  #passOnInherited(): void {
    for (const { controller: name, error = "it failed under an earlier relay", ...key } of this.#inherited ?? []) {
      const controller = this.#byName.get(name);
      if (controller && !this.isExcluded(controller.spec)) inheritFailure(controller, formatKey(key), error);
    }
    this.#inherited = this.#inherited?.filter(({ controller }) => !this.#byName.has(controller));
  }

  sweep(overdueMs: number): void {
    for (const controller of this.#byName.values()) sweepKeys(controller, this.#options.clock.now() - overdueMs);
  }

  close(): void {
    for (const controller of this.#byName.values()) controller.close();
  }

  #delayAfterDeploy(from: string, to: string): number {
    const { clock, timing } = this.#options;
    const cameBack = clock.now() - (this.#replacedAt.get(to) ?? Number.NEGATIVE_INFINITY) < STEADY_CODE_MS;
    remember(this.#replacedAt, from, clock.now(), 10);
    return (cameBack ? STEADY_CODE_MS : 0) + clock.random() * timing.stagger;
  }

  #warnOfUnknownNames(previous: Manifest | undefined, manifest: Manifest): void {
    const has = ({ controllers }: Manifest, name: string): boolean => controllers.some((spec) => answersTo(spec, name));
    for (const name of this.#options.allowed ?? []) {
      if (has(manifest, name) || (previous && !has(previous, name))) continue;
      this.#options.log("warn", `--controller names ${name}, which the Worker does not have for this cluster`);
    }
  }

  #warnOfFinalizer({ name, finalizers: [finalizer] }: ControllerSpec): void {
    if (finalizer === undefined) return;
    const message = `${name} no longer runs here. Objects that hold ${finalizer} cannot be deleted until \`outrigger release\` removes it`;
    this.#options.log("warn", message, { controller: name });
  }
}

function kindOf({ sources: [primary] }: ControllerSpec): string | undefined {
  return primary && resourceName(primary.resource);
}
