import { hash } from "node:crypto";
import { ApiError, isApiError } from "../kube/errors.ts";
import { stringifyJson } from "../kube/json.ts";
import { isSecret, resourceName } from "../kube/kind.ts";
import { mergePatchBetween } from "../kube/merge-patch.ts";
import { formatKey, type KubeObject } from "../kube/object.ts";
import { type Reply, SKIPPED, type WriteCall } from "../protocol/calls.ts";
import type { Frame } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { WriteRecord } from "../protocol/reports.ts";
import { formatRunId } from "../protocol/run.ts";
import { audit } from "./audit.ts";
import { raiseBarrier } from "./barriers.ts";
import { type Entry, objectOf } from "./entry.ts";
import { refusal } from "./paths.ts";
import { readLive } from "./reads.ts";
import { eventId } from "./routing.ts";
import type { RelayState, Run } from "./state.ts";
import { pause, remember } from "./waiting.ts";
import { sendWrite } from "./writes.ts";

const MAX_ECHOES = 5000;
const MAX_CHANGE_LENGTH = 2000;

/** Whether a run may still change things: it is its key's current one, and this is surely the active relay. */
export function mayWrite(state: RelayState, run: Run): boolean {
  return state.runs.get(formatRunId(run.id)) === run && state.tunnel.leased();
}

/**
 * Waits out a lease that has lapsed only because heartbeats are slow. Refusing the run instead would deliver it again,
 * and so add to the load that slows them. Ask `mayWrite` afterwards.
 */
export async function awaitLease({ runs, tunnel }: RelayState, run: Run): Promise<void> {
  while (runs.get(formatRunId(run.id)) === run && tunnel.connected && !tunnel.leased()) await pause(20);
}

/** Makes a write for a run: in its place in an ordered group, and on the key's record. */
export function writeFor(state: RelayState, run: Run, frame: Frame<WriteCall>): Promise<Frame<Reply>> {
  const around = state.options.hooks?.aroundWrite;
  const proceed = (): Promise<Frame<Reply>> => perform(state, run, frame);
  const cutOff = (): void => void state.runs.delete(formatRunId(run.id));
  return afterItsTurn(run.ordered, frame.head, () =>
    around ? around(frame, { controller: run.key.workload.spec.name, key: run.key, cutOff }, proceed) : proceed(),
  );
}

export function afterItsTurn(
  ordered: Run["ordered"],
  { id, after }: WriteCall,
  write: () => Promise<Frame<Reply>>,
): Promise<Frame<Reply>> {
  const reply = (async () => {
    if (after === undefined || (await ordered.get(after))) return write();
    throw new ApiError({ code: 0, reason: SKIPPED, message: "an earlier write of the group failed" });
  })();
  if (id !== undefined)
    ordered.set(
      id,
      reply.then(
        ({ head }) => !head.error && !head.fenced,
        () => false,
      ),
    );
  return reply;
}

async function perform(state: RelayState, run: Run, { head: call, body }: Frame<WriteCall>): Promise<Frame<Reply>> {
  if (!state.tunnel.leased()) await awaitLease(state, run);
  if (!mayWrite(state, run)) return { head: { fenced: true }, body: "" };
  const { key } = run;
  const { dryRun, formerManagers } = key.workload.spec;
  const { verb, resource, namespace, name, subresource } = call;
  const patches = verb === "merge" || verb === "json" || verb === "strategic";
  const record: WriteRecord = {
    verb: patches ? "patch" : verb,
    resource: resourceName(resource),
    namespace,
    name,
    subresource,
    code: 0,
  };
  run.writes.push(record);

  const over = Promise.withResolvers<void>();
  run.holds.push(over.promise);
  state.writes.add(over.promise);
  void over.promise.then(() => state.writes.delete(over.promise));
  let sentAt = Date.now();
  let lingerMs = 0;
  const mayProceed = (): boolean => {
    sentAt = Date.now();
    return mayWrite(state, run);
  };

  try {
    checkAllowed(state, call, body, dryRun);
    const { status, text, entry, effect } = await sendWrite(state.api, call, body, {
      timeoutMs: state.timing.write,
      managers: formerManagers,
      dryRun,
      mayProceed,
    });
    record.code = status;
    record.name ??= entry?.name;
    if (dryRun) record.change = await describeChange(state, call, entry);
    else {
      raiseBarrier(state, key, resource, namespace, effect);
      if (entry)
        remember(
          state.echoes,
          eventId(resource, entry.version),
          { key, conditional: call.conditional === true },
          MAX_ECHOES,
        );
      const target = `${record.resource} ${formatKey({ namespace, name: record.name ?? "" })} ${subresource ?? ""}`;
      run.written.set(target, hash("sha1", body.replace(/"(resourceVersion|uid)":"[^"]*"/g, ""), "base64"));
    }
    return { head: {}, body: text };
  } catch (error) {
    record.code = isApiError(error) ? error.code : 0;
    const refused = isApiError(error) && error.reason !== "UnknownOutcome" && error.code < 500;
    if (refused && error.reason === "Unavailable" && !mayWrite(state, run)) return { head: { fenced: true }, body: "" };
    // With no answer at all, the server may be working on it until its timeout.
    if (isApiError(error, "UnknownOutcome") && error.code !== 504)
      lingerMs = Math.max(0, sentAt + state.timing.write - Date.now());
    if (!refused && !dryRun) {
      raiseBarrier(state, key, resource, namespace, {});
      // A list made while the write lingers proves nothing.
      void over.promise.then(() => raiseBarrier(state, key, resource, namespace, {}));
    }
    throw error;
  } finally {
    audit(state, run, "write", { ...record, change: undefined, dryRun: dryRun || undefined });
    if (lingerMs > 0) void pause(lingerMs, state.stopped).then(over.resolve);
    else over.resolve();
  }
}

function checkAllowed(
  { options }: RelayState,
  { resource, namespace }: WriteCall,
  body: string,
  dryRun: boolean,
): void {
  if (options.readOnly && !dryRun) throw refusal("it is read-only");
  if (options.namespaces && !options.namespaces.includes(namespace ?? "")) {
    throw refusal(
      `it writes only in ${options.namespaces.join(", ")}, not ${namespace ? `in ${namespace}` : `to ${resourceName(resource)}`}`,
    );
  }
  if (body.length > LIMITS.objectSize) throw refusal(`the body is over ${LIMITS.objectSize} characters`);
}

async function describeChange(
  state: RelayState,
  call: WriteCall,
  entry: Entry | undefined,
): Promise<string | undefined> {
  const { verb, resource, namespace } = call;
  if (!entry || verb === "delete") return undefined;
  const metadataOnly = call.metadataOnly || isSecret(resource);
  const [before] = await readLive(state.api, { resource, namespace, name: entry.name, metadataOnly }, []).catch(
    () => [],
  );
  const essence = ({
    metadata: { managedFields, resourceVersion, generation, uid, creationTimestamp, ...metadata },
    ...rest
  }: KubeObject) => ({ ...rest, metadata });
  return stringifyJson(mergePatchBetween(before ? essence(objectOf(before)) : {}, essence(objectOf(entry)))).slice(
    0,
    MAX_CHANGE_LENGTH,
  );
}
