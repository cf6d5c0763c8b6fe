import { InvalidArgumentError, Option } from "commander";
import { commaList } from "../../flags/values.ts";
import { ClusterId } from "../../protocol/cluster.ts";

const KIND = /^(\*|[a-z0-9-]+(\.[a-z0-9-]+)*)$/;

export interface PlacementFlags {
  acceptPlacementsFrom?: string[];
  placementKind?: string[];
  placementNamespace?: string;
}

/** The flags with which a cluster's owner consents to placements. */
export function placementOptions(): Option[] {
  return [
    new Option(
      "--accept-placements-from <sources>",
      "`admin` for people, and the ids of clusters whose controllers may place here (repeatable)",
    ).argParser(listOf((source) => ClusterId.safeParse(source).success, "`admin` or a cluster's id")),
    new Option(
      "--placement-kind <resources>",
      "all that placements may write, such as configmaps,deployments.apps, or * for everything (repeatable)",
    ).argParser(listOf((kind) => KIND.test(kind), "a plural with its group, such as deployments.apps")),
    new Option(
      "--placement-namespace <name>",
      "holds the record of each placement (default: the relay's first, or `default`)",
    ),
  ].map((option) => option.helpGroup("Placements, which are refused by default:"));
}

function listOf(isValid: (item: string) => boolean, expected: string): (value: string, earlier?: string[]) => string[] {
  return (value, earlier) => {
    const items = commaList(value, earlier);
    const wrong = items.find((item) => !isValid(item));
    if (wrong !== undefined) throw new InvalidArgumentError(`"${wrong}" is not ${expected}.`);
    return items;
  };
}

/** Throws if the flags contradict each other or the namespaces that the relay is limited to. */
export function checkPlacementFlags(flags: PlacementFlags, namespaces: readonly string[] = []): void {
  const { acceptPlacementsFrom, placementKind, placementNamespace } = flags;
  if (!acceptPlacementsFrom && (placementKind || placementNamespace !== undefined)) {
    throw new Error("placements are refused until --accept-placements-from names where they may come from");
  }
  if (placementNamespace !== undefined && namespaces.length > 0 && !namespaces.includes(placementNamespace)) {
    throw new Error(
      `--placement-namespace must be one of the namespaces that the relay may write: ${namespaces.join(", ")}`,
    );
  }
}
