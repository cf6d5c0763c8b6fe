import { messageOf } from "../../kube/errors.ts";
import type { ObjectQuery, ObjectSearch, QueryPage } from "../../protocol/lookups.ts";
import type { KeyReport, RelayStatus, Report } from "../../protocol/reports.ts";
import type { Log } from "../log.ts";
import type { RelayOptions } from "../options.ts";
import type { EndedRun } from "../run/dispatcher.ts";
import { createEventWriter, type EventWriter } from "./events.ts";
import { createHistory, type History } from "./history.ts";
import { LogBuffer } from "./log-buffer.ts";
import { createRelayMetrics, type RelayMetrics } from "./metrics.ts";
import type { RelayParts } from "./parts.ts";
import { queryObjects } from "./query.ts";
import { findObjects, statusOf, whyOf } from "./reports.ts";

/** Keeps the history, the metrics and the Events of finished runs. Nothing that it does affects any run. */
export class Observer {
  readonly metrics: RelayMetrics;
  readonly logs = new LogBuffer();
  readonly #relay: RelayParts;
  readonly #log: Log;
  readonly #audits: boolean;
  readonly #history: History;
  readonly #events: EventWriter;

  constructor(relay: RelayParts, log: Log, options: RelayOptions) {
    this.#relay = relay;
    this.#log = log;
    this.#audits = options.audit === true;
    this.#history = createHistory(relay.clock);
    this.#events = createEventWriter(relay.api, relay.clock, log, options);
    this.metrics = createRelayMetrics(relay);
  }

  get writingEvents(): boolean {
    return !this.#events.idle;
  }

  runEnded(run: EndedRun): void {
    const { record, ack } = run;
    this.#history.add(record);
    this.logs.add(record, ack.logs);
    this.metrics.ran(run);
    if (!record.dryRun) this.#events.record(record.controller, ack.events ?? []);
  }

  controllersChanged(): void {
    try {
      this.metrics.declare();
    } catch (error) {
      this.#log("error", `cannot serve a controller's metrics: ${messageOf(error)}`);
    }
  }

  status(brief = false): RelayStatus {
    return statusOf(this.#relay, this.#history, brief);
  }

  find(search: ObjectSearch): Report<"objects"> {
    return findObjects(this.#relay, this.#history, search);
  }

  query(query: ObjectQuery): Promise<QueryPage> {
    const { kind, namespace, name } = query;
    const allowed = this.#relay.limits.allowQueries === true;
    if (this.#audits) this.#log("info", "audit", { action: "query", kind, namespace, name, allowed });
    return queryObjects(this.#relay.api, this.#relay.limits, query);
  }

  why(object: { kind: string; namespace?: string | undefined; name: string }): KeyReport[] {
    return whyOf(this.#relay, this.#history, object);
  }
}
