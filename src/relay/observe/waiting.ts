import * as z from "zod";
import type { Entry } from "../../apiserver/entry.ts";
import type { Waiting } from "../../protocol/reports.ts";

const MAX_TEXT = 300;
const Text = z
  .string()
  .transform((text) => text.slice(0, MAX_TEXT))
  .optional()
  .catch(undefined);
const Unmet = z.object({
  type: z.enum(["Ready", "Available"]),
  status: z.literal("False"),
  reason: Text,
  message: Text,
});
const WithConditions = z.object({ status: z.object({ conditions: z.array(z.unknown()) }) });

/** An entry never changes, so each is looked at once however often a report is asked for. */
const known = new WeakMap<Entry, Waiting | undefined>();

/** An object's `Ready` or `Available` condition, if one of them is false. */
export function waitingOf(entry: Entry | undefined): Waiting | undefined {
  if (entry && !known.has(entry)) known.set(entry, unmetCondition(entry.text));
  return entry && known.get(entry);
}

function unmetCondition(text: string): Waiting | undefined {
  if (!text.includes('"False"')) return undefined;
  const conditions = WithConditions.safeParse(JSON.parse(text)).data?.status.conditions ?? [];
  const [unmet] = conditions.flatMap((condition) => Unmet.safeParse(condition).data ?? []);
  return unmet && { condition: unmet.type, reason: unmet.reason, message: unmet.message };
}
