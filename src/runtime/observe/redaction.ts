// Keeps the values that `SecretValues` knows out of what a run or a webhook hands on.
import { messageOf } from "../../kube/errors.ts";
import type { HealthVerdict } from "../../kube/health.ts";
import { SecretValues } from "../../protocol/secret-values.ts";
import { type AppliedSet, ApplySetError } from "../apply-set/types.ts";
import type { LogFields, Logger } from "../declare/context.ts";
import { formatFields } from "./reporting.ts";

const OWN_SECRETS = ["OUTRIGGER_SECRET", "OUTRIGGER_ADMIN_TOKEN", "OUTRIGGER_READ_TOKEN"];
/** A shorter token is a word such as `admin` on somebody's own machine, and would blot out unrelated text. */
const SHORTEST_TOKEN = 16;

/** Begins with Outrigger's own secrets, which a handler that logs its `env` would otherwise show to every token. */
export function secretsOf(env: object): SecretValues {
  const secrets = new SecretValues();
  for (const name of OWN_SECRETS) {
    const value: unknown = Reflect.get(env, name);
    if (typeof value === "string" && value.length >= SHORTEST_TOKEN) secrets.learnText(value);
  }
  return secrets;
}

export function redactingLogger(log: Logger, secrets: SecretValues): Logger {
  const at = (level: keyof Logger) => (message: string, fields?: LogFields) => {
    if (secrets.isEmpty) return log[level](message, fields);
    const text = formatFields(fields);
    log[level](secrets.redact(String(message)), text && secrets.redactData(JSON.parse(text)));
  };
  return { info: at("info"), warn: at("warn"), error: at("error") };
}

/** A plain error with the text of this one and of its causes, and with its stack. */
export function redactedError(error: unknown, { redact }: SecretValues): Error {
  const stack = error instanceof Error && error.stack ? redact(error.stack) : undefined;
  return Object.assign(new Error(redact(messageOf(error))), { stack });
}

/**
 * Applies a set, and redacts its messages. Any object of a set may be refused, or report its health, in words that
 * quote a Secret which is applied later or not at all. So every Secret is learnt first.
 */
export async function redactingSet(
  secrets: SecretValues | undefined,
  objects: readonly unknown[],
  apply: () => Promise<AppliedSet>,
): Promise<AppliedSet> {
  if (!secrets) return apply();
  secrets.learnAmong(objects);
  const { redact } = secrets;
  const verdict = <T extends HealthVerdict>(one: T): T =>
    one.message ? { ...one, message: redact(one.message) } : one;
  const whole = (set: AppliedSet): AppliedSet => ({ ...verdict(set), objects: set.objects.map(verdict) });
  try {
    return whole(await apply());
  } catch (error) {
    if (error instanceof ApplySetError) Object.assign(error, { set: whole(error.set), message: redact(error.message) });
    throw error;
  }
}
