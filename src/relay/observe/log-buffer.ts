import { randomUUID } from "node:crypto";
import { EVIDENCE_LIMITS } from "../../protocol/evidence.ts";
import { cut } from "../../protocol/frames.ts";
import type { LogEntry, LogPage, LogRequest } from "../../protocol/lookups.ts";
import { covers } from "../../protocol/pauses.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import type { RunLogLine } from "../../protocol/run.ts";

export const MAX_LOG_LINES = 5000;
const PAGE_LINES = 500;

/** The last lines that runs have logged, each run's followed by a line for its outcome. It lives in memory. */
export class LogBuffer {
  /** A cursor is this and a count of lines, so that one from another relay is known for what it is. */
  readonly #id = randomUUID();
  /** A ring, in which line number `n` is at `n % MAX_LOG_LINES`. */
  readonly #lines: LogEntry[] = [];
  #count = 0;

  add(record: RunRecord, logged: readonly RunLogLine[] = []): void {
    const { controller, namespace, name, run, outcome, error, startedAt, durationMs } = record;
    const ending = {
      at: startedAt + durationMs,
      level: outcome === "lost" ? "warn" : error === undefined ? "info" : "error",
      message: `run: ${outcome} in ${durationMs} ms${error === undefined ? "" : `: ${error.slice(0, EVIDENCE_LIMITS.logLineLength)}`}`,
    };
    for (const line of [...logged.slice(-EVIDENCE_LIMITS.logLines), ending]) {
      this.#lines[this.#count++ % MAX_LOG_LINES] = { controller, namespace, name, run, ...line };
    }
  }

  read({ after, tail, ...scope }: LogRequest): LogPage {
    const oldest = Math.max(0, this.#count - MAX_LOG_LINES);
    const [id, position] = cut(after ?? "", ".");
    const known = id === this.#id && Number(position) >= oldest;
    const matching: { line: LogEntry; number: number }[] = [];
    for (let number = known ? Number(position) : oldest; number < this.#count; number++) {
      const line = this.#lines[number % MAX_LOG_LINES];
      if (line && covers(scope, line)) matching.push({ line, number });
    }
    const wanted = after === undefined ? matching.slice(Math.max(0, matching.length - tail)) : matching;
    const next = wanted[PAGE_LINES];
    return {
      lines: wanted.slice(0, PAGE_LINES).map(({ line }) => line),
      cursor: `${this.#id}.${next?.number ?? this.#count}`,
      gap: after !== undefined && !known,
      more: next !== undefined,
    };
  }
}
