import { randomBytes } from "node:crypto";
import type { ApiServer } from "../../apiserver/api-server.ts";
import { pathOf } from "../../apiserver/paths.ts";
import { remember } from "../../common/remember.ts";
import { ignoring, isApiError, messageOf } from "../../kube/errors.ts";
import { timestamp } from "../../kube/object.ts";
import type { EventRecord } from "../../protocol/run.ts";
import type { Clock } from "../clock.ts";
import type { Log } from "../log.ts";
import type { RelayOptions } from "../options.ts";

/** Writes Kubernetes Events in the background. It drops what it cannot write, and fails nothing. */
export interface EventWriter {
  record(controller: string, events: readonly EventRecord[]): void;
  readonly idle: boolean;
}

interface Series {
  controller: string;
  event: EventRecord;
  name: string;
  count: number;
  first: string;
  created: boolean;
}

const EVENTS = { group: "", version: "v1", kind: "Event", plural: "events", namespaced: true };
/** client-go's allowance, but for each reason, so that a noisy one does not silence the others. */
const BURST = 25;
const REFILL_MS = 300_000;
const MAX_KNOWN = 4096;
const MAX_WAITING = 1000;

export function createEventWriter(
  api: ApiServer,
  clock: Clock,
  log: Log,
  options: Pick<RelayOptions, "readOnly" | "namespaces" | "audit">,
): EventWriter {
  const known = new Map<string, Series>();
  const allowances = new Map<string, { tokens: number; at: number }>();
  const waiting = new Set<Series>();
  let writing = false;
  let lastProblem = "";

  function allowed({ about, reason }: EventRecord): boolean {
    const id = `${about.uid} ${reason}`;
    const now = clock.now();
    const { tokens, at } = allowances.get(id) ?? { tokens: BURST, at: now };
    const available = Math.min(BURST, tokens + (now - at) / REFILL_MS);
    remember(allowances, id, { tokens: available >= 1 ? available - 1 : available, at: now }, MAX_KNOWN);
    return available >= 1;
  }

  async function write(series: Series): Promise<void> {
    const { controller, event, name, count, first } = series;
    const { about, type, reason, message } = event;
    const namespace = about.namespace ?? "default";
    const latest = { count, lastTimestamp: timestamp() };
    if (options.audit)
      log("info", "audit", {
        action: "write",
        controller,
        verb: series.created ? "patch" : "create",
        resource: "events",
        namespace,
        name,
      });
    if (series.created) {
      const path = pathOf({ resource: EVENTS, namespace, name });
      const patch = { path, contentType: "application/merge-patch+json", body: JSON.stringify(latest) };
      // Events expire, by default after an hour.
      if (await api.request({ method: "PATCH", ...patch }).catch(ignoring("NotFound"))) return;
    }
    const source = { source: { component: controller }, reportingComponent: controller };
    const body = {
      metadata: { name },
      involvedObject: about,
      type,
      reason,
      message,
      firstTimestamp: first,
      ...latest,
      ...source,
    };
    series.created = true;
    await api.request({ method: "POST", path: pathOf({ resource: EVENTS, namespace }), body: JSON.stringify(body) });
  }

  async function drain(): Promise<void> {
    writing = true;
    for (const series of waiting) {
      waiting.delete(series);
      await write(series).catch((error: unknown) => {
        const problem = isApiError(error) ? error.reason : "unknown";
        if (problem !== lastProblem)
          log("warn", `cannot record an Event: ${messageOf(error)}`, { controller: series.controller });
        lastProblem = problem;
      });
    }
    writing = false;
  }

  return {
    get idle() {
      return !writing;
    },

    record(controller, events) {
      for (const event of options.readOnly ? [] : events) {
        const { about, type, reason, message } = event;
        if (options.namespaces?.includes(about.namespace ?? "default") === false) continue;
        const id = [controller, about.uid, type, reason, message].join(" ");
        const name = `${
          about.name
            .slice(0, 200)
            .toLowerCase()
            .replace(/[^a-z0-9]+/g, "-")
            .replace(/^-|-$/g, "") || "event"
        }.${randomBytes(8).toString("hex")}`;
        const series = known.get(id) ?? { controller, event, name, count: 0, first: timestamp(), created: false };
        remember(known, id, series, MAX_KNOWN);
        series.count++;
        if (!waiting.has(series) && waiting.size < MAX_WAITING && allowed(event)) waiting.add(series);
      }
      if (!writing && waiting.size > 0) void drain();
    },
  };
}
