import { type Command, InvalidArgumentError } from "commander";
import { repeated } from "../flags/values.ts";
import { nestsDeeperThan } from "../kube/json.ts";
import type { ObjectKey } from "../kube/object.ts";
import { type ClusterValues, GivenValue, spellingProblem, ValueKey } from "../protocol/cluster-values.ts";
import { cut } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";

export type SettingChanges = Record<string, Record<string, unknown> | null>;

export function objectKey(text: string): ObjectKey {
  const [, namespace, name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Write namespace/name, or only the name if its kind has no namespace.");
  return { namespace, name };
}

export interface ChangeFlags {
  label?: Record<string, string>;
  value?: ClusterValues;
  set?: string[];
}

export function withChanges(command: Command): Command {
  return command
    .option("--label <key=value>", "a label, which a controller's `clusters` selector can match", label)
    .option("--value <key=json>", "a value for placements' variables, which is no secret; JSON, or else text", value)
    .option("--set <controller.setting=value>", "override a setting; the value is JSON, or else text", repeated);
}

function label(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  if (!text.includes("=")) throw new InvalidArgumentError("Write key=value.");
  const [key, value] = cut(text, "=");
  return { ...earlier, [key]: value };
}

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

function value(text: string, earlier: ClusterValues = {}): ClusterValues {
  if (!text.includes("=")) throw new InvalidArgumentError("Write key=value.");
  const [key, written] = cut(text, "=");
  const read = jsonOrText(written);
  const problem = ValueKey.safeParse(key).error?.issues[0]?.message ?? valueProblem(written, read);
  // Commander's own error would repeat the whole argument, however long.
  if (problem) throw new Error(`--value ${key}: ${problem}`);
  return { ...earlier, [key]: GivenValue.parse(read) };
}

function valueProblem(written: string, read: unknown): string | undefined {
  if (read === null) return "null is no value; to remove one, use --unvalue";
  if (written === "") return `it is empty; for empty text write '""'`;
  // A shell takes the quotes out of JSON that is not quoted as a whole.
  if (read === written && /^\s*[[{"]/.test(written))
    return `it begins like JSON and is none; quote it as in '["a","b"]'`;
  const numbers = read === written ? [] : (written.match(STRING_OR_NUMBER) ?? []).filter((one) => one[0] !== '"');
  const misread = numbers.map((one) => spellingProblem(one, Number(one))).find(Boolean);
  return misread ? `${misread}, as in '"1.10"'` : GivenValue.safeParse(read).error?.issues[0]?.message;
}

/** `controller.setting=value` to set, and `controller.setting` or `controller.*` to unset. */
export function settingChanges(set?: readonly string[]): Record<string, Record<string, unknown>>;
export function settingChanges(set?: readonly string[], unset?: readonly string[]): SettingChanges;
export function settingChanges(set: readonly string[] = [], unset: readonly string[] = []): SettingChanges {
  const changes = new Map<string, Record<string, unknown> | null>();
  function change(path: string, value: unknown, form: string): void {
    // A controller's name may hold dots, and a setting is replaced whole.
    const [, controller, setting] = /^(.+)\.([^.]+)$/.exec(path) ?? [];
    if (!controller || !setting) throw new Error(`write ${form}, unlike "${path}"`);
    if (changes.get(controller) === null) throw new Error(`--unset ${controller}.* must be its only change`);
    const all = setting === "*" && value === null;
    changes.set(controller, all ? null : { ...changes.get(controller), [setting]: value });
  }
  for (const path of unset) change(path, null, "--unset controller.setting");
  for (const text of set) {
    if (!text.includes("=")) throw new Error(`write --set controller.setting=value, unlike "${text}"`);
    const [path, value] = cut(text, "=");
    if (nestsDeeperThan(value, LIMITS.jsonDepth))
      throw new Error(`${path} nests deeper than ${LIMITS.jsonDepth} levels`);
    change(path, jsonOrText(value), "--set controller.setting=value");
  }
  return Object.fromEntries(changes);
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Write a whole number above zero.");
  return Number(text);
}
