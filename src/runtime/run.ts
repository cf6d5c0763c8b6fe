import { ApiError, messageOf, SchemaError } from "../kube/errors.ts";
import { formatKey, type KubeObject } from "../kube/object.ts";
import type { Passed } from "../protocol/calls.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type Query, refOf, sameResource } from "../protocol/query.ts";
import type { Ack, Delivery, EventRecord, Sample } from "../protocol/run.ts";
import { createClient } from "./client.ts";
import type { Context, Env, Logger } from "./context.ts";
import type { Controller } from "./controller.ts";
import { addFinalizer } from "./finalizers.ts";
import { handle } from "./lifecycle.ts";
import { asWatched } from "./manifest.ts";
import { createMetrics } from "./metrics.ts";
import { createFetch, untilAborted } from "./outside.ts";
import { createEvents } from "./reporting.ts";
import { type Result, RetryError, TerminalError } from "./result.ts";
import type { Ending } from "./schedule.ts";
import { createSession } from "./session.ts";
import type { Resolved } from "./settings.ts";
import { openSnapshot } from "./snapshot.ts";
import { createStore, type Kept } from "./store.ts";
import { createTransport } from "./transport.ts";

/** All that one run needs from its host. */
export interface RunInput {
  controller: Controller;
  delivery: Delivery;
  snapshot: string;
  cluster: Context["cluster"];
  origins: readonly string[];
  settings: Resolved;
  env: Env;
  log: Logger;
  send(message: string): Promise<Passed>;
  /** Gives what earlier runs left for the object with this uid, or for the one that is gone. */
  open(uid: string | undefined): { kept: Kept; attempt: number };
  save(kept: Kept): Promise<void>;
}

export interface Run {
  /** Resolves when the handler ends or is aborted. Never rejects. */
  ended: Promise<
    Ending & Pick<Ack, "fault" | "attempt" | "calls" | "reads" | "applied" | "samples" | "events"> & { stack?: string }
  >;
  /** Resolves when the handler itself has returned, which a hung one never does. */
  settled: Promise<unknown>;
  supersede(): void;
}

const SUPERSEDED = new Error("a newer run took over");
/** One for all runs, as making an error is slow. */
const OVER = new Error("this run is over; await every call before returning");

export function startRun(input: RunInput): Run {
  const { controller, delivery, settings, log } = input;
  const { namespace, name } = delivery.key;
  const kind = asWatched(controller.kind);
  const snapshot = openSnapshot(input.snapshot, {
    resource: refOf(kind),
    metadataOnly: kind.metadataOnly,
    namespace,
    name,
  });
  const abort = new AbortController();
  const { signal } = abort;
  const transport = createTransport(input.send, signal);

  const session = createSession({
    transport,
    snapshot,
    namespace,
    sources: controller.sources,
    fieldManager: controller.fieldManager,
    beforeWrite: (written, key) =>
      sameResource(written, kind) && key.name === name && key.namespace === namespace ? undefined : ensureFinalizer(),
  });
  const object = snapshot.object === undefined ? undefined : session.receive(kind, snapshot.object);
  const { kept, attempt } = input.open(object?.metadata.uid);

  let adding: Promise<void> | undefined;
  let wanted = controller.finalizer?.lazy && snapshot.subject === "present" && !object?.metadata.deletionTimestamp;
  function ensureFinalizer(): Promise<void> | undefined {
    const { finalizer } = controller;
    if (!wanted || !finalizer || !object) return undefined;
    adding ??= addFinalizer(session, object, finalizer.name, finalizer.fieldManager).then(() => {
      wanted = false;
    });
    return adding;
  }

  const samples: Sample[] = [];
  const events: EventRecord[] = [];
  const deadline = Date.now() + settings.timeoutMs;
  const context: Context = {
    client: createClient(session),
    key: { namespace, name },
    cluster: input.cluster,
    settings: settings.own,
    env: input.env,
    causes: delivery.causes,
    attempt,
    signal,
    log,
    budget: {
      get calls() {
        return LIMITS.callsPerRun - transport.spent;
      },
      get time() {
        return Math.max(0, deadline - Date.now());
      },
      get low() {
        return this.calls < LIMITS.callsPerRun / 5 || this.time < settings.timeoutMs / 3;
      },
    },
    events: createEvents(object, events),
    metrics: createMetrics(controller.options.metrics ?? {}, samples),
    fetch: createFetch({
      transport,
      origins: input.origins,
      signal,
      dryRun: settings.dryRun,
      beforeSideEffect: ensureFinalizer,
    }),
    addFinalizer: async () => ensureFinalizer(),
    ...createStore({
      schema: controller.options.store,
      kept,
      async save(next) {
        await transport.confirm();
        signal.throwIfAborted();
        if (!settings.dryRun) await input.save(next);
      },
    }),
  };

  const timer = setTimeout(
    () => abort.abort(new Error(`timed out after ${settings.timeoutMs} ms`)),
    settings.timeoutMs,
  );
  const handler = handle(controller, session, object, context);
  const ended = untilAborted(handler, signal)
    .then(endingOf)
    .catch((error: unknown) => failureOf(error, object))
    .then((ending) => {
      clearTimeout(timer);
      abort.abort(OVER);
      // The handler may have caught the failure of the link, and gone on to a conclusion that it had no grounds for.
      const { lost } = transport;
      return {
        ...(lost ? { outcome: "lost" as const, error: lost.message, fault: lost.fault } : ending),
        attempt,
        calls: transport.spent,
        reads: bounded([...session.reads.values()]),
        applied: [...session.applied].slice(0, LIMITS.readsPerKind),
        samples,
        events,
      };
    });
  return { ended, settled: handler.catch(() => {}), supersede: () => abort.abort(SUPERSEDED) };
}

function endingOf(result: Result | undefined): Ending {
  if (result === undefined || result.next === "event") return { outcome: "success" };
  if (result.next === "after")
    return result.ms > 0 ? { outcome: "success", delayMs: result.ms } : { outcome: "continue" };
  if (result.next === "backoff") return { outcome: "requeue" };
  if (result.next === "now") return { outcome: "continue" };
  throw new TerminalError("a handler must return nothing, requeueAfter(), requeue() or continueNow()");
}

function failureOf(error: unknown, object: KubeObject | undefined): Ending & { stack?: string } {
  const text = messageOf(error).slice(0, LIMITS.errorLength);
  if (error === SUPERSEDED) return { outcome: "lost", error: text };
  // An object that fails its own schema will do so until it changes. Any other object may be mended unseen.
  const ownSchema =
    error instanceof SchemaError && object && text.startsWith(`${object.kind} ${formatKey(object.metadata)} `);
  if (error instanceof TerminalError || ownSchema) return { outcome: "terminal", error: text };
  const delayMs = error instanceof RetryError || error instanceof ApiError ? error.retryAfterMs : undefined;
  return {
    outcome: "error",
    error: text,
    delayMs,
    stack: error instanceof Error ? error.stack?.slice(0, 4000) : undefined,
  };
}

/** Past the limit for a kind, one read of the whole kind stands for them all. */
function bounded(reads: Query[]): Query[] {
  if (reads.length <= LIMITS.readsPerKind) return reads;
  const byKind = Map.groupBy(reads, ({ resource }) => `${resource.plural}.${resource.group}`);
  return [...byKind.values()].flatMap((group) =>
    group.length > LIMITS.readsPerKind ? group.slice(0, 1).map(({ resource }) => ({ resource })) : group,
  );
}
