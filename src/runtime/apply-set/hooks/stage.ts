/** Runs the hooks of one event, each after the one before has succeeded, as far as one pass can. */
import { healthOf } from "../../../kube/health.ts";
import { explain } from "../explain.ts";
import type { LocatedManifest } from "../manifest.ts";
import { type ObjectManifest, type ObjectRef, refTo } from "../manifest.ts";
import { attempt } from "../results.ts";
import type { SetRun } from "../run.ts";
import type { StoredRecord } from "../stored-record.ts";
import { isTask, outcomeOf, ttlOf } from "../tasks.ts";
import type { AppliedObject } from "../types.ts";
import { hasPolicy, markOf } from "./annotations.ts";
import { HookObjects, type Obstacle } from "./hook-objects.ts";
import { endOfLog } from "./log.ts";
import { eventOf, type HookProgress, markFor, retried } from "./progress.ts";

const OBSTACLE_RECHECK_MS = 2000;

export function heldUpBy(ref: ObjectRef, { obstacle }: Obstacle): AppliedObject {
  return { ...ref, health: "progressing", message: obstacle, recheckAfterMs: OBSTACLE_RECHECK_MS };
}

export class Stage {
  readonly #run: SetRun;
  readonly #record: StoredRecord;
  readonly #objects: HookObjects;
  readonly #hooks: readonly ObjectManifest[];
  readonly #attempt: number;
  #progress: HookProgress;

  /** `hooks` are those of the event, in order. */
  constructor(run: SetRun, record: StoredRecord, progress: HookProgress, hooks: readonly ObjectManifest[]) {
    this.#run = run;
    this.#record = record;
    this.#objects = new HookObjects(run);
    this.#hooks = hooks;
    this.#attempt = run.options.order?.attempt ?? 0;
    this.#progress = progress;
  }

  /** Gives the hook that has yet to succeed, if there is one. */
  async run(): Promise<AppliedObject | undefined> {
    if (await this.#isRetried()) await this.#note(retried(this.#progress));
    for (const [index, hook] of this.#hooks.entries()) {
      const { next, passed = 0, failure } = this.#progress;
      if (index < next || (index < passed && isTask(hook))) continue;
      const item = await this.#objects.locate(hook);
      if (!("ref" in item)) return this.#named(item);
      const unfinished = failure
        ? { ...item.ref, health: "failed" as const, message: failure.message }
        : await attempt(item.ref, () => this.#runOne(item, index));
      if (!unfinished) continue;
      if (this.#progress.failure) await this.#tidy(index);
      return this.#named(unfinished);
    }
    await this.#note({ ...this.#progress, next: this.#hooks.length });
    return this.#tidy(this.#hooks.length);
  }

  /** A controller's own set has no `retry`. There, deleting the task that failed asks for a new try. */
  async #isRetried(): Promise<boolean> {
    const { failure, next } = this.#progress;
    const hook = this.#hooks[next];
    if (!failure) return false;
    if (this.#run.options.order) return this.#attempt > failure.attempt;
    if (!hook || hasPolicy(hook, "hook-failed") || ttlOf(hook) !== undefined) return false;
    const item = await this.#objects.locate(hook);
    return "ref" in item && !(await this.#objects.find(item, markFor(this.#progress, next)));
  }

  async #runOne(item: LocatedManifest, index: number): Promise<AppliedObject | undefined> {
    const { ref } = item;
    const mark = markFor(this.#progress, index);
    const found = await this.#objects.find(item, mark);
    const isMade = found !== undefined && markOf(found) === mark;
    if (!isMade && isTask(ref)) {
      if (this.#progress.started?.isMade) return this.#fail(ref, "it was deleted before it was seen to end");
      await this.#note({ ...this.#progress, next: index, started: ref });
    }
    const live = isMade ? found : await this.#objects.make(item, mark, found);
    if ("obstacle" in live) return heldUpBy(ref, live);
    // Helm waits for no other kind. Their marks show that they have been made, so the record need not.
    if (!isTask(ref)) return undefined;

    const outcome = outcomeOf(live);
    if (outcome === "succeeded")
      return void (await this.#note({ ...this.#progress, next: index + 1, started: undefined }));
    await this.#note({ ...this.#progress, next: index, started: { ...ref, isMade: true } });
    const { message: state = "it has not ended" } = healthOf(live);
    const told = await explain(this.#run, { ...ref, health: outcome ?? "progressing", message: state, live });
    // A Job that restarts its containers deletes its Pod as it fails, so the log is read before that too. It is not
    // recorded, since more people may read a ConfigMap than a log.
    const { log, instead } = await endOfLog(this.#run, live, this.#hooks);
    const message = [told.message, instead].filter(Boolean).join(". ");
    if (outcome) return { ...(await this.#fail(ref, message)), log };
    return { ...ref, health: "progressing", message, log, recheckAfterMs: told.recheckAfterMs };
  }

  async #fail(ref: ObjectRef, message: string): Promise<AppliedObject> {
    await this.#note({ ...this.#progress, started: undefined, failure: { message, attempt: this.#attempt } });
    return { ...ref, health: "failed", message };
  }

  /** Follows the delete policies of the hooks before `end`, which succeeded, and of the one at `end`, which failed. */
  async #tidy(end: number): Promise<AppliedObject | undefined> {
    for (const [index, hook] of [...this.#hooks.entries()].slice(0, end + 1).reverse()) {
      const policy = index < end ? "hook-succeeded" : "hook-failed";
      const tidy = (): Promise<void> => this.#objects.tidy(hook, markFor(this.#progress, index), policy);
      const refused = await attempt(refTo(hook, this.#run.options.namespace), tidy);
      if (refused) return this.#named(refused);
    }
    return undefined;
  }

  #named(result: AppliedObject): AppliedObject {
    const hook = eventOf(this.#progress);
    const state = result.health === "failed" ? "failed" : "is awaited";
    return { ...result, hook, message: `this ${hook} hook ${state}: ${result.message}` };
  }

  async #note(progress: HookProgress): Promise<void> {
    this.#progress = progress;
    this.#record.runs.hooks = progress;
    await this.#record.save();
  }
}
