import { entriesOf } from "../../files/folders.ts";
import { allOrMistakes, type Locate } from "../../files/objects.ts";
import { checked, claimName, type LocatedPlacement, NO_PLACEMENT, readDocuments } from "./read.ts";

export interface FolderPlacement extends LocatedPlacement {
  /** The subfolder's path, which begins with the folder's as it was given. */
  folder: string;
}

const LAYOUT = "each placement needs a subfolder of its own";

/**
 * Reads each subfolder as one placement, in the order of their names. Throws with the mistakes of all of them.
 *
 * The caller takes a placement that is missing here for one that was removed. So the result is never empty, and whatever
 * might be a placement and cannot be read as one is a mistake. Only hidden entries, and files that are neither YAML nor
 * JSON, are passed over.
 */
export async function readFolder(dir: string): Promise<FolderPlacement[]> {
  const { files, folders } = await entriesOf(dir).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") throw new Error(`${dir}: no such folder`);
    throw error.code === "ENOTDIR" ? new Error(`${dir} is a file; name the folder, in which ${LAYOUT}`) : error;
  });
  if (files.length + folders.length === 0) throw new Error(`${dir} holds no placement; ${LAYOUT}`);
  const names = new Map<string, Locate>();
  return allOrMistakes([...files, ...folders], async (path) => {
    if (files.includes(path)) throw new Error(`${path} lies in no subfolder; ${LAYOUT}, so move it into one or away`);
    const placement = await readSubfolder(path);
    claimName(names, placement);
    return placement;
  });
}

async function readSubfolder(folder: string): Promise<FolderPlacement> {
  const { placements, loose } = await readDocuments([folder]);
  const [placement, second] = placements;
  if (!placement) throw new Error(`${folder}: ${NO_PLACEMENT}`);
  if (second)
    throw new Error(`${second.locate([])}: ${folder} has a Placement already, at ${placement.locate([])}; ${LAYOUT}`);
  return { folder, ...checked(placement, loose) };
}
