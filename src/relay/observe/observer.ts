import { messageOf } from "../../kube/errors.ts";
import type { ObjectQuery, QueryPage } from "../../protocol/lookups.ts";
import type { Log } from "../log.ts";
import type { RelayOptions } from "../options.ts";
import type { EndedRun } from "../run/dispatcher.ts";
import { createEventWriter, type EventWriter } from "./events.ts";
import type { History } from "./history.ts";
import { LogBuffer } from "./log-buffer.ts";
import { createRelayMetrics, type RelayMetrics } from "./metrics.ts";
import type { RelayParts } from "./parts.ts";
import { queryObjects } from "./query.ts";

/** Keeps the history, the metrics and the Events of finished runs. Nothing that it does affects any run. */
export class Observer {
  readonly metrics: RelayMetrics;
  readonly logs = new LogBuffer();
  readonly #relay: RelayParts;
  readonly #log: Log;
  readonly #audits: boolean;
  readonly #history: History;
  readonly #events: EventWriter;

  constructor(relay: RelayParts, history: History, log: Log, options: RelayOptions) {
    this.#relay = relay;
    this.#log = log;
    this.#audits = options.audit === true;
    this.#history = history;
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

  query(query: ObjectQuery): Promise<QueryPage> {
    const { kind, namespace, name } = query;
    const allowed = this.#relay.limits.allowQueries === true;
    if (this.#audits) this.#log("info", "audit", { action: "query", kind, namespace, name, allowed });
    return queryObjects(this.#relay.api, this.#relay.limits, query);
  }
}
