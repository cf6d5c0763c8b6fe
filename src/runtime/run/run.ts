import { LIMITS } from "../../protocol/limits.ts";
import { refOf } from "../../protocol/query.ts";
import { type TimingBinding, timingOf } from "../../protocol/timing.ts";
import { asWatched } from "../declare/manifest.ts";
import { redactingLogger, secretsOf } from "../observe/redaction.ts";
import { type CallInput, callHandler, type HandlerCall, type RunInput } from "./handler-call.ts";
import { boundedReads, decodable, type RunReport, SUPERSEDED } from "./report.ts";
import { causesOfSecondCall, snapshotAfter } from "./second-call.ts";
import { openSnapshot } from "./snapshot.ts";
import type { Kept } from "./store.ts";

/** A run in progress, as its host sees it. */
export interface RunHandle {
  /** Resolves when the handler ends or is aborted. Never rejects. */
  ended: Promise<RunReport>;
  /** Resolves when the handler itself has returned, which a hung one never does. */
  settled: Promise<unknown>;
  supersede(): void;
  /** Hides the values of the Secrets that the run has handled. Its report and its log are redacted already. */
  redact(text: string): string;
}

/** Calls the handler, and calls it a second time if its own writes would otherwise cause another delivery. */
export function startRun(input: RunInput): RunHandle {
  const { controller, delivery } = input;
  const startedAt = Date.now();
  const secrets = secretsOf(input.env);
  const kind = asWatched(controller.kind);
  const { namespace, name } = delivery.key;
  const self = { resource: refOf(kind), metadataOnly: kind.metadataOnly, namespace, name };
  let kept: Kept = {};
  let superseded = false;

  const shared: CallInput = {
    ...input,
    snapshot: openSnapshot(input.snapshot, self),
    budget: LIMITS.callsPerRun,
    secrets,
    log: redactingLogger(input.log, secrets),
    samples: [],
    events: [],
    open(uid) {
      const opened = input.open(uid);
      kept = opened.kept;
      return opened;
    },
    save(next) {
      kept = next;
      return input.save(next);
    },
  };
  const first = callHandler(shared);
  let last = first;

  function callAgain({ outcome, attempt }: RunReport): HandlerCall | undefined {
    const { secondCall } = timingOf(input.env as TimingBinding);
    const { spent } = first.session.transport;
    // A success ends a backoff, which only the Reconciler can record. A long run has had its turn.
    const wasQuick = Date.now() - startedAt < secondCall && spent <= LIMITS.callsPerRun / 10;
    if (outcome !== "success" || attempt !== 1 || !wasQuick || superseded) return undefined;
    const causes = causesOfSecondCall(first.session.written);
    const snapshot = causes.length > 0 && snapshotAfter(first.snapshot, first.session, self);
    if (!snapshot) return undefined;
    const gauges = Object.values(controller.options.metrics ?? {}).filter(({ type }) => type === "gauge");
    shared.samples = shared.samples.filter((sample) => !gauges.some(({ name }) => name === sample.name));
    const budget = LIMITS.callsPerRun - spent;
    return callHandler({
      ...shared,
      delivery: { ...delivery, causes },
      snapshot,
      budget,
      open: () => ({ kept, attempt }),
    });
  }

  const ended = first.ended.then(async (firstReport) => {
    last = callAgain(firstReport) ?? first;
    const report = await last.ended;
    const sessions = [...new Set([first.session, last.session])];
    const { usedWatches } = last.snapshot;
    return decodable({
      ...report,
      calls: sessions.reduce((sum, { transport }) => sum + transport.spent, 0),
      reads: boundedReads([...new Map(sessions.flatMap(({ reads }) => [...reads])).values()]),
      watched: usedWatches.size > 0 ? [...usedWatches] : undefined,
      applied: [...last.session.applied].slice(0, LIMITS.readsPerKind),
      seenEchoes: last === first ? undefined : first.session.written.stored.length,
      samples: shared.samples,
      events: shared.events,
    });
  });
  return {
    ended,
    settled: ended.then(() => last.settled),
    supersede() {
      superseded = true;
      last.abort(SUPERSEDED);
    },
    redact: secrets.redact,
  };
}
