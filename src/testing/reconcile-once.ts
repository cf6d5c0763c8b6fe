import type { ApiServer } from "../apiserver/api-server.ts";
import { isApiError } from "../kube/errors.ts";
import { parseJson, stringifyJson } from "../kube/json.ts";
import type { ObjectKey } from "../kube/object.ts";
import { isVirtual } from "../kube/virtual.ts";
import { placementsExtension } from "../placements/extension.ts";
import type { ControllerSpec, SourceSpec } from "../protocol/manifest.ts";
import type { EventRecord, Outcome } from "../protocol/run.ts";
import { virtualEntry } from "../relay/cache/virtual-objects.ts";
import { answerDirectly } from "../relay/run/direct.ts";
import { encodeSnapshot, readSubject } from "../relay/run/snapshot.ts";
import type { Env, LogFields } from "../runtime/declare/context.ts";
import type { Controller } from "../runtime/declare/controller.ts";
import { describeController } from "../runtime/declare/manifest.ts";
import { resolveSettings } from "../runtime/declare/settings.ts";
import type { RunInput } from "../runtime/run/handler-call.ts";
import { startRun } from "../runtime/run/run.ts";
import type { Kept } from "../runtime/run/store.ts";
import { describeWrite, type PendingWrite } from "./faults.ts";
import type { LogLine } from "./worker.ts";

export interface ReconcileOptions {
  /** This controller's settings. */
  settings?: Record<string, unknown>;
  /** What `context.env` holds. */
  env?: Record<string, unknown>;
  /** The cluster's labels. */
  labels?: Record<string, string>;
  /** What `context.store` holds at the start. Default: what the last call left. */
  state?: unknown;
}

/** All that one run did. */
export interface Reconciled {
  outcome: Outcome;
  error: string | undefined;
  stack: string | undefined;
  /** The delay that the run asked for, or that its error carried. Backoff is not counted. */
  requeueAfterMs: number | undefined;
  /** In the order they were sent. `error` is the reason that one failed. */
  writes: (Pick<PendingWrite, "verb" | "resource" | "namespace" | "name" | "subresource" | "body"> & {
    error?: string;
  })[];
  /** These are not written to the cluster. */
  events: EventRecord[];
  metrics: { name: string; labels: Record<string, string>; value: number }[];
  logs: LogLine[];
  /** What `context.store` holds afterwards. */
  state: unknown;
}

/** What a key's Durable Object would keep between runs. */
export interface Memory {
  uid: string | undefined;
  kept: Kept;
  failures: number;
}

export async function reconcileOnce(
  api: ApiServer,
  memories: Map<string, Memory>,
  controller: Controller,
  { namespace, name }: ObjectKey,
  options: ReconcileOptions,
): Promise<Reconciled> {
  if (!controller?.sources) throw new TypeError("reconcileOnce takes what defineController returns");
  const { kind } = controller;
  if (kind.namespaced !== (namespace !== undefined)) {
    throw new TypeError(`${kind.kind} ${name} ${kind.namespaced ? "needs a" : "has no"} namespace`);
  }
  const settings = resolveSettings(controller, options.settings ?? {});
  if (settings.problem) throw new TypeError(settings.problem);
  if (settings.dryRun) throw new TypeError("a dry run needs the relay: test it with startEnvironment");
  const spec = describeController(controller, options.settings ?? {}, "");
  if (!spec) throw new TypeError(`these settings switch ${controller.name} off`);

  const id = `${controller.name}/${namespace}/${name}`;
  const memory: Memory = { uid: undefined, kept: {}, failures: 0, ...memories.get(id) };
  const writes: Reconciled["writes"] = [];
  const logs: LogLine[] = [];
  const at = (level: string) => (message: string, fields?: LogFields) => void logs.push({ ...fields, level, message });

  const { outcome, error, stack, delayMs, ...report } = await startRun({
    controller,
    delivery: {
      key: { controller: controller.name, namespace, name },
      run: { epoch: 1, count: 1 },
      causes: [{ type: "manual" }],
    },
    snapshot: encodeSnapshot(
      isVirtual(kind)
        ? { state: "present", entry: virtualEntry(kind, name, 1) }
        : await readSubject(api, spec.sources[0] as SourceSpec, spec.formerManagers, { namespace, name }),
    ),
    cluster: { id: "test", labels: options.labels ?? {} },
    origins: [],
    settings,
    env: (options.env ?? {}) as Env,
    log: { info: at("info"), warn: at("warn"), error: at("error") },
    send: recordingInto(writes, api, spec),
    extension: placementsExtension(),
    open(uid) {
      // State goes with the uid, but the `gone` hook still sees that of the object which went.
      if (uid !== memory.uid) Object.assign(memory, { uid, failures: 0, kept: uid ? {} : memory.kept });
      if (options.state !== undefined) memory.kept = { ...memory.kept, state: stringifyJson(options.state) };
      return { kept: memory.kept, attempt: memory.failures + 1 };
    },
    async save(kept) {
      memory.kept = kept;
    },
  }).ended;

  memory.failures = outcome === "error" || outcome === "requeue" ? memory.failures + 1 : 0;
  if (memory.uid === undefined && memory.failures === 0) memory.kept = {};
  memories.set(id, memory);
  return {
    outcome,
    error,
    stack,
    requeueAfterMs: delayMs,
    writes,
    logs,
    events: report.events ?? [],
    metrics: (report.samples ?? []).map((sample) => {
      const names = spec.metrics.find((metric) => metric.name === sample.name)?.labels ?? [];
      return { ...sample, labels: Object.fromEntries(names.map((label, i) => [label, sample.labels[i] ?? ""])) };
    }),
    state: memory.kept.state === undefined ? undefined : parseJson(memory.kept.state),
  };
}

function recordingInto(writes: Reconciled["writes"], api: ApiServer, spec: ControllerSpec): RunInput["send"] {
  return answerDirectly(api, spec, (frame, result) => {
    const write: Reconciled["writes"][number] = describeWrite(frame);
    writes.push(write);
    result.catch((error: unknown) => {
      write.error = isApiError(error) ? error.reason : "BadRequest";
    });
  });
}
