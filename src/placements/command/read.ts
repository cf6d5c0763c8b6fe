import { isMap, isNode, isScalar, isSeq } from "yaml";
import { manifestFilesAt, objectsIn, parseInput } from "../../files/manifest-files.ts";
import { readSource } from "../../files/source.ts";
import { decodeText } from "../../files/text.ts";
import { parseYaml, plainLines } from "../../files/yaml.ts";
import { isRecord } from "../../kube/object.ts";
import { checkDocument, describeMistake, InvalidPlacement } from "../model/check.ts";

/** A `Placement` document that has passed its checks, with the objects that were given beside it. */
export type PlacementDocument = Record<string, unknown> & { metadata: { name: string } };

/** YAML takes more room than the compact JSON by which a placement is measured. */
const MAX_FILE_MIB = 32;

type Path = readonly PropertyKey[];

/** A value, and where in which file it stands. */
interface Found {
  value: Record<string, unknown>;
  origin: string;
  bytes: Uint8Array;
  document: number;
  path: Path;
}

/**
 * Reads files, folders and `-`, which is standard input. Documents that are not Placements become objects of the one
 * Placement among them. Throws if anything has a mistake, and says where.
 */
export async function readPlacements(paths: readonly string[]): Promise<PlacementDocument[]> {
  let found: Found[] = [];
  for (const path of paths) found = found.concat(await readPath(path));
  const placements = found.filter(({ value }) => isPlacement(value));
  const loose = found.filter(({ value }) => !isPlacement(value));
  if (placements.length === 0) {
    throw new Error(
      "no document has `apiVersion: outrigger.dev/v1` and `kind: Placement`, to say where the objects go",
    );
  }
  if (placements.length > 1 && loose[0]) {
    throw new Error(
      `${placeOf(loose[0])}: there are ${placements.length} Placements, so this object could belong to any`,
    );
  }
  const documents = placements.map((placement) => checked(placement, loose));
  const names = documents.map(({ metadata }) => metadata.name);
  const repeated = names.findIndex((name, index) => names.indexOf(name) < index);
  const second = placements[repeated];
  if (second) throw new Error(`${placeOf(second)}: a Placement named ${names[repeated]} is given twice`);
  return documents;
}

/** Either field will do, so that a slip in the other is reported and not placed as an object. */
function isPlacement({ apiVersion, kind }: Record<string, unknown>): boolean {
  return typeof apiVersion === "string" ? apiVersion.startsWith("outrigger.dev/") : kind === "Placement";
}

/** A `helm template` that fails leaves an empty file, and placing without that file would delete its objects. */
async function readPath(path: string): Promise<Found[]> {
  const files = path === "-" ? [path] : await manifestFilesAt(path, { recursive: true });
  if (files.length === 0) throw new Error(`${path} holds no .yaml, .yml or .json file`);
  const found: Found[][] = [];
  for (const file of files) {
    const { origin, bytes } = await readSource(file, MAX_FILE_MIB);
    const objects = parseInput(origin, bytes).documents.flatMap((value, document) =>
      value === null ? [] : objectsWithPlaces(value, { origin, bytes, document, path: [] }),
    );
    if (objects.length === 0) {
      throw new Error(`${origin} holds no object, as when a render has failed; if that is meant, leave it out`);
    }
    found.push(objects);
  }
  return found.flat();
}

function objectsWithPlaces(value: unknown, place: Omit<Found, "value">): Found[] {
  const inList = Array.isArray(value) ? [] : ["items"];
  const items = Array.isArray(value) ? value : isRecord(value) ? value.items : undefined;
  const objects = objectsIn(value);
  if (objects[0] === value) return objects.map((object) => ({ ...place, value: object }));
  // Leaving out what is not an object would, again, delete the object that was meant.
  if (!Array.isArray(items)) throw new Error(`${placeOf(place)}: expected a Kubernetes object`);
  const stray = items.findIndex((item) => !isRecord(item));
  if (stray >= 0) throw new Error(`${placeOf(place, [...inList, stray])}: expected a Kubernetes object`);
  return objects.map((object, index) => ({ ...place, value: object, path: [...inList, index] }));
}

function checked(placement: Found, loose: readonly Found[]): PlacementDocument {
  const { spec } = placement.value;
  const listed = isRecord(spec) ? (spec.objects ?? []) : undefined;
  const joins = isRecord(spec) && Array.isArray(listed) && loose.length > 0;
  const document = joins
    ? { ...placement.value, spec: { ...spec, objects: [...listed, ...loose.map(({ value }) => value)] } }
    : placement.value;
  try {
    checkDocument(document);
    return document as PlacementDocument;
  } catch (error) {
    if (!(error instanceof InvalidPlacement)) throw error;
    const lines = error.mistakes.map(({ path, message }) => {
      const [, field, index, ...within] = path;
      const object =
        joins && field === "objects" && typeof index === "number" ? loose[index - listed.length] : undefined;
      const [where, rest] = object ? [object, within] : [placement, path];
      return `${placeOf(where, rest)}: ${describeMistake({ path: rest, message })}`;
    });
    throw new Error(lines.join("\n"));
  }
}

/** `file:line:column` of the deepest part of a path that the file has. */
function placeOf({ origin, bytes, document, path }: Omit<Found, "value">, within: Path = []): string {
  const text = plainLines(decodeText(bytes));
  let node: unknown;
  try {
    node = parseYaml(text)[document]?.contents;
  } catch {
    // JSON objects that follow one another are not YAML.
    return `${origin}, object ${document + 1}`;
  }
  let offset = (isNode(node) && node.range?.[0]) || 0;
  for (const step of [...path, ...within]) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (isNode(start)) offset = start.range?.[0] ?? offset;
  }
  const lines = text.slice(0, offset).split("\n");
  return `${origin}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}
