// The limits that a cluster's owner sets. `relay` takes them, and `manifests` and `cluster join` pass them on to it.
import { type Command, Option } from "commander";
import { commaList, repeated } from "../../flags/values.ts";
import { type PlacementFlags, placementOptions } from "../../placements/relay/flags.ts";

export interface LimitFlags extends PlacementFlags {
  controller?: string[];
  readOnly?: boolean;
  audit?: boolean;
  allowQueries?: boolean;
  allowOrigin?: string[];
}

/** Those that every command spells alike. */
function commonOptions(): Option[] {
  return [
    new Option("--controller <names>", "run only these controllers (repeatable)").argParser(commaList),
    new Option("--read-only", "refuse every write"),
    new Option("--audit", "log each write, Secret read and outside call"),
    new Option("--allow-queries", "let `outrigger get` list whatever the relay may, except a Secret's data"),
    ...placementOptions(),
  ];
}

/** Each command has its own name for the flag that limits namespaces, and its own place for an origin's certificates. */
export function withLimitOptions(command: Command, spelling: { namespaces: string; originCa: string }): Command {
  command
    .optionsGroup("Limits that the Worker cannot lift:")
    .option(`${spelling.namespaces} <names>`, "read and write only in these namespaces (repeatable)", commaList)
    .option(
      `--allow-origin <origin[=${spelling.originCa}]>`,
      "let controllers call this origin (repeatable)",
      repeated,
    );
  for (const option of commonOptions()) command.addOption(option);
  return command;
}

/** The arguments that give a relay these limits, apart from the two that commands spell differently. */
export function limitArguments(flags: LimitFlags): string[] {
  return commonOptions().flatMap((option) => {
    const value = flags[option.attributeName() as keyof LimitFlags];
    return [value || []].flat().map((one) => `${option.long}${one === true ? "" : `=${one}`}`);
  });
}
