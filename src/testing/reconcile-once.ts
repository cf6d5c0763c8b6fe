import { parseJson, stringifyJson } from "../kube/json.ts";
import { resourceName } from "../kube/kind.ts";
import type { ObjectKey } from "../kube/object.ts";
import { Call, Reply, SKIPPED } from "../protocol/calls.ts";
import { decodeFrame, encodeFrame, linesOf } from "../protocol/frames.ts";
import type { ControllerSpec } from "../protocol/manifest.ts";
import { sameResource } from "../protocol/query.ts";
import type { EventRecord, Outcome, SnapshotIndex } from "../protocol/run.ts";
import type { ApiServer } from "../relay/api-server.ts";
import { listAll } from "../relay/listing.ts";
import { readLive } from "../relay/reads.ts";
import type { Env, LogFields } from "../runtime/context.ts";
import type { Controller } from "../runtime/controller.ts";
import { describeController } from "../runtime/manifest.ts";
import { type RunInput, startRun } from "../runtime/run.ts";
import { resolveSettings } from "../runtime/settings.ts";
import type { Kept } from "../runtime/store.ts";
import { answerDirectly } from "./direct-client.ts";
import type { PendingWrite } from "./faults.ts";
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
  /** In the order they were answered. `error` is the reason that one failed. */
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
    snapshot: await snapshotOf(api, spec, { namespace, name }),
    cluster: { id: "test", labels: options.labels ?? {} },
    origins: [],
    settings,
    env: (options.env ?? {}) as Env,
    log: { info: at("info"), warn: at("warn"), error: at("error") },
    send: recordingInto(writes, api, spec),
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
    ...{ outcome, error, stack, requeueAfterMs: delayMs, writes, logs },
    events: report.events ?? [],
    metrics: (report.samples ?? []).map((sample) => {
      const names = spec.metrics.find((metric) => metric.name === sample.name)?.labels ?? [];
      return { ...sample, labels: Object.fromEntries(names.map((label, i) => [label, sample.labels[i] ?? ""])) };
    }),
    state: memory.kept.state === undefined ? undefined : parseJson(memory.kept.state),
  };
}

/** The object, and whether the selectors of `for` take it in. Only the API server knows what a field selector means. */
async function snapshotOf(api: ApiServer, spec: ControllerSpec, key: ObjectKey): Promise<string> {
  const { resource, metadataOnly, labels, fieldSelector, namespaces } = spec.sources[0] as ControllerSpec["sources"][0];
  const managers = spec.formerManagers;
  const [entry] = await readLive(api, { resource, metadataOnly, ...key }, managers);
  let selected = key.namespace === undefined || (namespaces?.includes(key.namespace) ?? true);
  if (entry && selected && (labels.length > 0 || fieldSelector)) {
    const selection = { resource, namespace: key.namespace, metadataOnly: true, labels, fieldSelector, managers };
    selected = (await listAll(api, selection)).entries.some(({ uid }) => uid === entry.uid);
  }
  const subject = !entry ? "absent" : selected ? "present" : "unselected";
  const index: SnapshotIndex = { subject, reads: [], applied: [] };
  return [JSON.stringify(index), ...(entry ? [entry.text] : [])].join("\t");
}

function recordingInto(writes: Reconciled["writes"], api: ApiServer, spec: ControllerSpec): RunInput["send"] {
  const answer = answerDirectly(api, spec.formerManagers);
  return async (message) => {
    const calls = linesOf(message).map((line) => decodeFrame(Call, line));
    const replies = linesOf((await answer(message)).text).map((line) => decodeFrame(Reply, line));
    const lines = calls.map(({ head: call, body }, i) => {
      const reply = replies[i] ?? { head: {}, body: "" };
      const error = reply.head.error?.reason;
      if (call.op === "write" && error !== SKIPPED) {
        const { verb, resource, namespace, name, subresource } = call;
        writes.push({
          verb: verb === "merge" || verb === "json" || verb === "strategic" ? "patch" : verb,
          ...{ resource: resourceName(resource), namespace, name, subresource, body: parseJson(body) },
          ...(error && { error }),
        });
      }
      const optional =
        call.op === "read" &&
        spec.sources.some((one) => one.optional && sameResource(one.resource, call.query.resource));
      return optional && error === "NotServed" ? encodeFrame({}) : encodeFrame(reply.head, reply.body);
    });
    return { text: lines.join("") };
  };
}
