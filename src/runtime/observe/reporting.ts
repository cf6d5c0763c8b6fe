import { messageOf } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { EventRecord } from "../../protocol/run.ts";
import type { Events, LogFields, Logger } from "../declare/context.ts";

/** Writes one JSON line per call, which Workers Logs indexes by field. */
export function createLogger(context: LogFields): Logger {
  const at = (level: "info" | "warn" | "error") => (message: string, fields?: LogFields) => {
    try {
      console[level](JSON.stringify({ level, message, ...fields, ...context }, printable));
    } catch {
      console[level](JSON.stringify({ level, message, ...context }));
    }
  };
  return { info: at("info"), warn: at("warn"), error: at("error") };
}

/** A line's fields as the logger writes them, or `undefined` if there are none or they cannot be written. */
export function formatFields(fields: LogFields | undefined): string | undefined {
  try {
    return JSON.stringify(fields, printable);
  } catch {
    return undefined;
  }
}

function printable(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Error) return messageOf(value);
  const { kind, metadata } = (value ?? {}) as Partial<KubeObject>;
  return kind === "Secret" && metadata ? { kind, namespace: metadata.namespace, name: metadata.name } : value;
}

export function createEvents(
  subject: KubeObject | undefined,
  records: EventRecord[],
  redact: (text: string) => string,
): Events {
  const of =
    (type: string) =>
    (reason: string, message: string, about = subject) => {
      if (!about?.metadata?.uid || records.length >= LIMITS.eventsPerRun) return;
      const { namespace, name, uid } = about.metadata;
      records.push({
        type,
        reason: redact(String(reason)).slice(0, 128),
        message: redact(String(message)).slice(0, 1024),
        about: { apiVersion: about.apiVersion, kind: about.kind, namespace, name, uid },
      });
    };
  return { normal: of("Normal"), warning: of("Warning") };
}
