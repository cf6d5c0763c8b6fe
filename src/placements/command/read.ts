import { isOwnApi } from "../../files/keys.ts";
import { type Found, type Locate, readObjects } from "../../files/objects.ts";
import type { Path } from "../../files/yaml.ts";
import { isRecord } from "../../kube/object.ts";
import { checkDocument, describeMistake, InvalidPlacement } from "../model/check.ts";

/** A `Placement` document that has passed its checks, with the objects that were given beside it. */
export type PlacementDocument = Record<string, unknown> & { metadata: { name: string } };

export interface LocatedPlacement {
  document: PlacementDocument;
  /** Takes a path within `document`, such as `["spec", "dependsOn", 0]`. */
  locate: Locate;
}

export const NO_PLACEMENT =
  "no document has `apiVersion: outrigger.dev/v1` and `kind: Placement`, to say where the objects go";

/**
 * Reads files, folders and `-`, which is standard input. Documents that are not Placements become objects of the one
 * Placement among them. Throws if anything has a mistake, and says where.
 */
export async function readLocatedPlacements(paths: readonly string[]): Promise<LocatedPlacement[]> {
  const { placements, loose } = await readDocuments(paths);
  if (placements.length === 0) throw new Error(NO_PLACEMENT);
  if (placements.length > 1 && loose[0]) {
    throw new Error(
      `${loose[0].locate([])}: there are ${placements.length} Placements, so this object could belong to any`,
    );
  }
  const located = placements.map((placement) => checked(placement, loose));
  const names = new Map<string, Locate>();
  for (const placement of located) claimName(names, placement);
  return located;
}

export async function readDocuments(paths: readonly string[]): Promise<{ placements: Found[]; loose: Found[] }> {
  const { placements = [], loose = [] } = Object.groupBy(await readObjects(paths), ({ value }) =>
    isPlacement(value) ? "placements" : "loose",
  );
  return { placements, loose };
}

/** Either field will do, so that a slip in the other is reported and not placed as an object. */
function isPlacement({ apiVersion, kind }: Record<string, unknown>): boolean {
  return typeof apiVersion === "string" ? isOwnApi(apiVersion) : kind === "Placement";
}

/** Adds a placement's name to those that are taken, and throws if it is among them. */
export function claimName(names: Map<string, Locate>, { document, locate }: LocatedPlacement): void {
  const { name } = document.metadata;
  const first = names.get(name);
  if (first) throw new Error(`${locate([])}: a Placement named ${name} is given twice, first at ${first([])}`);
  names.set(name, locate);
}

/** Adds the loose objects to the placement's own, and throws if the result has mistakes. */
export function checked(placement: Found, loose: readonly Found[]): LocatedPlacement {
  const { spec } = placement.value;
  const listed = isRecord(spec) ? (spec.objects ?? []) : undefined;
  const objects = Array.isArray(listed) ? [...listed, ...loose.map(({ value }) => value)] : [];
  const document =
    isRecord(spec) && objects.length > 0 ? { ...placement.value, spec: { ...spec, objects } } : placement.value;

  /** The document that a path leads into, and the rest of the path. */
  function sourceOf(path: Path): [Found, Path] {
    const [top, field, index, ...within] = path;
    const isObject = top === "spec" && field === "objects" && typeof index === "number" && Array.isArray(listed);
    const object = isObject ? loose[index - listed.length] : undefined;
    return object ? [object, within] : [placement, path];
  }
  function locate(path: Path): string {
    const [source, rest] = sourceOf(path);
    return source.locate(rest);
  }

  try {
    checkDocument(document);
    return { document: document as PlacementDocument, locate };
  } catch (error) {
    if (!(error instanceof InvalidPlacement)) throw error;
    const lines = error.mistakes.map(
      ({ path, message }) => `${locate(path)}: ${describeMistake({ path: sourceOf(path)[1], message })}`,
    );
    throw new Error(lines.join("\n"));
  }
}
