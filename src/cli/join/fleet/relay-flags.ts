// Reads a fleet file's `relay` as the command line that it stands for, so that both take and check the same flags.
import { Command, CommanderError, type Option } from "commander";
import { isRecord, own } from "../../../kube/object.ts";
import { type ListedCluster, pathIn } from "../../cluster/fleet-file.ts";
import { relayFlagsOf } from "../options.ts";
import type { JoinRequest } from "../plan.ts";

/** A cluster's flag replaces the default of that name. Paths are relative to the file. */
export function relayFlagsIn(
  { relay, defaults, folder }: ListedCluster,
  options: readonly Option[],
): Omit<JoinRequest, "cluster"> {
  const flags = Object.entries({ ...defaults?.relay, ...relay });
  const command = new Command().exitOverride().configureOutput({ outputError() {} });
  for (const option of options) command.addOption(option);
  const lists: Option[] = [];
  const args = flags.flatMap(([flag, value]) => {
    const option = optionFor(flag, options);
    if (!option.required) {
      if (typeof value !== "boolean") throw new Error(`relay.${flag}: write true or false`);
      const opposite = options.find((one) => one.name() === `no-${flag}`);
      return (value ? option : opposite)?.long ?? [];
    }
    const texts = textsOf(flag, value);
    // An empty list of namespaces would mean all of them, which is not what a template that found none meant.
    if (texts.length === 0 && !(own(relay || {}, flag) && own(defaults?.relay ?? {}, flag)))
      throw new Error(`relay.${flag} is empty: give it a value, or leave it out`);
    if (texts.length > 1) lists.push(option);
    return texts.map((text) => `--${flag}=${option.flags.endsWith("<file>") ? pathIn(folder, text) : text}`);
  });
  try {
    command.parse(args, { from: "user" });
  } catch (error) {
    throw error instanceof CommanderError ? new Error(error.message.replace(/^error/, "relay")) : error;
  }
  const single = lists.find((option) => !Array.isArray(command.getOptionValue(option.attributeName())));
  if (single) throw new Error(`relay.${single.name()} takes one value, not a list`);
  const off = flags.flatMap(([flag, value]) => (value === false ? flag : []));
  return { ...relayFlagsOf(command, options), file: { off } };
}

function optionFor(flag: string, options: readonly Option[]): Option {
  const option = options.find((one) => one.name() === flag);
  if (option) return option;
  const names = options.map((one) => one.name());
  const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]|s$/g, "");
  const meant = names.find((name) => letters(name) === letters(flag));
  throw new Error(`relay has no flag "${flag}"; ${meant ? `write ${meant}` : `there are: ${names.join(", ")}`}`);
}

/** A list repeats the flag, and so does a map, with `key=value`. */
function textsOf(flag: string, value: unknown): string[] {
  function textOf(item: unknown): string {
    if (typeof item === "string" || typeof item === "number") return String(item);
    const fix =
      typeof item === "boolean"
        ? "put a word such as no in quotes. To drop the flag, leave it out and add --reset"
        : "write it as on the command line";
    throw new Error(`relay.${flag}: expected text; ${item === null ? "give it a value, or leave it out" : fix}`);
  }
  if (isRecord(value)) return Object.entries(value).map(([key, item]) => `${key}=${textOf(item)}`);
  if (value === "") return textsOf(flag, null);
  return (Array.isArray(value) ? value : [value]).map(textOf);
}
