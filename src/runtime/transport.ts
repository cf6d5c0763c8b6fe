import { ApiError, messageOf } from "../kube/errors.ts";
import { type Call, type Passed, Reply } from "../protocol/calls.ts";
import { decodeFrame, encodeFrame, type Frame, linesOf } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import { untilAborted } from "./outside.ts";

/** Carries the calls of one run to the relay. */
export interface Transport {
  /** Rejects with an `ApiError` if the relay reports one, or does not answer. */
  call(call: Call, body?: string): Promise<Frame<Reply>>;
  /** Keeps the writes of an ordered group back, to share a message, until the returned function is called. */
  hold(): () => void;
  /** Resolves once the relay is known to take this run for its key's current one. */
  confirm(): Promise<void>;
  /** Counts one subrequest against the budget. */
  spend(): void;
  readonly spent: number;
  /** Set once the link has failed under this run, which then counts for nothing. */
  readonly lost: { fault: string; message: string } | undefined;
}

interface Waiting {
  call: Call;
  line: string;
  resolve(reply: Frame<Reply>): void;
  reject(error: unknown): void;
}

const FAILURES = {
  away: "the cluster's relay is not connected",
  busy: "the cluster's hub has too many calls in flight",
  unanswered: "the relay did not answer",
  fenced: "the relay no longer accepts this run",
};

export function createTransport(
  send: (message: string) => Promise<Passed>,
  signal: AbortSignal,
  budget: number = LIMITS.callsPerRun,
): Transport {
  let waiting: Waiting[] = [];
  let size = 0;
  let holds = 0;
  let confirmed = false;

  const transport = {
    spent: 0,
    lost: undefined as Transport["lost"],

    spend(): void {
      signal.throwIfAborted();
      if (transport.spent >= budget) {
        throw new RangeError(`a run may make ${budget} calls: return continueNow() once budget.low is true`);
      }
      transport.spent++;
    },

    call(call: Call, body?: string): Promise<Frame<Reply>> {
      return new Promise((resolve, reject) => {
        const entry = { call, line: encodeFrame(call, body), resolve, reject };
        // A page of a list or an outside reply is large or slow, and would hold up whatever shared its message.
        if (call.op === "fetch" || (call.op === "read" && call.query.name === undefined)) return void deliver([entry]);
        if (size + entry.line.length > LIMITS.batchTarget) flush();
        waiting.push(entry);
        size += entry.line.length;
        if (waiting.length >= LIMITS.callsPerMessage) flush();
        else if (holds === 0 || call.op !== "write" || call.id === undefined) queueMicrotask(flush);
      });
    },

    hold(): () => void {
      holds++;
      return () => {
        holds--;
        flush();
      };
    },

    async confirm(): Promise<void> {
      signal.throwIfAborted();
      if (!confirmed) await transport.call({ op: "confirm" });
    },
  };

  function flush(): void {
    if (waiting.length > 0) void deliver(waiting);
    waiting = [];
    size = 0;
  }

  function lose({ call, reject }: Waiting, fault: keyof typeof FAILURES, detail = ""): void {
    transport.lost ??= { fault, message: FAILURES[fault] + detail };
    const unknown = fault === "unanswered" && (call.op === "write" || call.op === "fetch");
    const message = transport.lost.message + (unknown ? ", so the call may or may not have happened" : "");
    reject(new ApiError({ code: 0, reason: unknown ? "UnknownOutcome" : "Unavailable", message }));
  }

  async function deliver(entries: Waiting[]): Promise<void> {
    // After an unknown outcome nothing that the run does next can be trusted to follow it.
    if (transport.lost) return entries.forEach((entry) => void lose(entry, "away"));
    try {
      transport.spend();
    } catch (error) {
      return entries.forEach((entry) => void entry.reject(error));
    }
    try {
      const passed = await untilAborted(send(entries.map(({ line }) => line).join("")), signal);
      if ("failure" in passed) return entries.forEach((entry) => void lose(entry, passed.failure));
      const lines = linesOf(passed.text);
      entries.forEach((entry, i) => void settle(entry, decodeFrame(Reply, lines[i] ?? "")));
    } catch (error) {
      // A handler that only awaits a slow call must settle when it is aborted. The relay holds the key for its writes.
      if (signal.aborted) return entries.forEach((entry) => void entry.reject(signal.reason));
      for (const entry of entries) lose(entry, "unanswered", ` (${messageOf(error)})`);
    }
  }

  function settle(entry: Waiting, reply: Frame<Reply>): void {
    const { fenced, error } = reply.head;
    confirmed ||= !fenced;
    if (fenced) lose(entry, "fenced");
    else if (error) entry.reject(new ApiError(error));
    else entry.resolve(reply);
  }

  return transport;
}
