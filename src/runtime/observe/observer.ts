import { Call, type Passed, Reply } from "../../protocol/calls.ts";
import { EVIDENCE_LIMITS, type Evidence } from "../../protocol/evidence.ts";
import { decodeFrame, linesOf } from "../../protocol/frames.ts";
import { formatRunId, type RunLogLine } from "../../protocol/run.ts";
import type { LogFields, Logger } from "../declare/context.ts";
import { formatFields } from "./reporting.ts";
import { type ObservedCall, postSpans, type TracedRun, type TracingBindings, tracesEndpoint } from "./spans.ts";

type ObservedRun = Pick<TracedRun, "cluster" | "delivery" | "code">;
type Send = (message: string) => Promise<Passed>;

/** So that a run's spans fit one export. */
const MAX_CALLS = 1000;

/** Watches one run from outside, through its logger and its link to the relay, and keeps what it logged and called. */
export class RunObserver {
  readonly logs: RunLogLine[] = [];
  readonly #run: ObservedRun;
  readonly #env: TracingBindings;
  /** Where spans go. Calls are kept only if there is such a place. */
  readonly #endpoint: string | undefined;
  readonly #calls: ObservedCall[] = [];
  readonly #startedAt = Date.now();
  #logsDropped = 0;

  constructor(run: ObservedRun, env: TracingBindings) {
    this.#run = run;
    this.#env = env;
    this.#endpoint = tracesEndpoint(env);
  }

  evidence(at: number, error = "", stack?: string): Omit<Evidence, "since"> {
    const { delivery, code } = this.#run;
    return { at, run: formatRunId(delivery.run), code, error, stack, logs: this.logs, logsDropped: this.#logsDropped };
  }

  /** Never rejects: a collector's trouble is no fault of the run. */
  async exportSpans(
    { at, ...ending }: Pick<TracedRun, "outcome" | "attempt" | "error" | "redact"> & { at: number },
    log: Logger,
  ): Promise<void> {
    if (!this.#endpoint) return;
    const traced = { ...this.#run, ...ending, startedAt: this.#startedAt, endedAt: at, calls: this.#calls };
    await postSpans(this.#endpoint, this.#env, traced).catch((error: unknown) =>
      log.warn("a run's spans were not exported", { error }),
    );
  }

  logger(log: Logger): Logger {
    const at = (level: keyof Logger) => (message: string, fields?: LogFields) => {
      log[level](message, fields);
      const text = formatFields(fields);
      this.logs.push({ at: Date.now(), level, message: shortened(String(message)), fields: text && shortened(text) });
      if (this.logs.length <= EVIDENCE_LIMITS.logLines) return;
      this.logs.shift();
      this.#logsDropped++;
    };
    return { info: at("info"), warn: at("warn"), error: at("error") };
  }

  sender(send: Send): Send {
    return this.#endpoint ? (message) => this.#observe(send, message) : send;
  }

  async #observe(send: Send, message: string): Promise<Passed> {
    const startedAt = Date.now();
    const observed = linesOf(message).map((line): ObservedCall => {
      return { call: decodeFrame(Call, line).head, startedAt, endedAt: Number.POSITIVE_INFINITY, reply: undefined };
    });
    this.#calls.push(...observed.slice(0, MAX_CALLS - this.#calls.length));
    const passed = await send(message);
    const replies = "text" in passed ? linesOf(passed.text) : [];
    for (const [i, one] of observed.entries()) {
      one.endedAt = Date.now();
      one.reply = replies[i] === undefined ? undefined : decodeFrame(Reply, replies[i]).head;
    }
    return passed;
  }
}

function shortened(text: string): string {
  return text.length > EVIDENCE_LIMITS.logLineLength ? `${text.slice(0, EVIDENCE_LIMITS.logLineLength)}…` : text;
}
