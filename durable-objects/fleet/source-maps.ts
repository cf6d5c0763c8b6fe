import { TraceMap } from "@jridgewell/trace-mapping";
import * as z from "zod";
import type { MappedStack } from "../../src/protocol/evidence.ts";
import { fitsStack, mapStack } from "../../src/runtime/observe/stacks.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

const MAX_MAPS = 10;
const PREFIX = "source-map/";
const INDEX = "source-maps";
/** The versions that have a map, oldest first. */
const Index = z.object({ codes: z.array(z.string()) });
/** As bytes, since a string with one character beyond Latin-1 is stored at twice the size. */
const Row = z.object({ json: z.instanceof(Uint8Array) });

/**
 * The source maps of the last deploys, in Fleet's storage. Stacks are mapped here and not in the Worker, where the
 * Free plan's 10 ms would not be enough to decode a map.
 */
export class SourceMaps {
  readonly #rows: SyncKvStorage;
  #lastUsed: { code: string; map: TraceMap } | undefined;

  constructor(rows: SyncKvStorage) {
    this.#rows = rows;
  }

  /** `probe` is a stack that the running bundle made. A map that does not fit it is not stored. */
  put(code: string, json: string, probe: string): "stored" | "malformed" | "other-bundle" {
    try {
      if (!fitsStack(new TraceMap(json), probe)) return "other-bundle";
    } catch {
      return "malformed";
    }
    const earlier = Index.optional().parse(this.#rows.get(INDEX))?.codes ?? [];
    const codes = [...earlier.filter((other) => other !== code), code];
    for (const old of codes.slice(0, -MAX_MAPS)) this.#rows.delete(PREFIX + old);
    this.#rows.put(INDEX, { version: STORAGE_FORMAT, codes: codes.slice(-MAX_MAPS) });
    this.#rows.put(PREFIX + code, { version: STORAGE_FORMAT, json: new TextEncoder().encode(json) });
    this.#lastUsed = undefined;
    return "stored";
  }

  /** Gives `undefined` if that version has no map. */
  map(code: string, stack: string): MappedStack | undefined {
    if (this.#lastUsed?.code !== code) {
      const row = Row.optional().parse(this.#rows.get(PREFIX + code));
      if (!row) return undefined;
      this.#lastUsed = { code, map: new TraceMap(new TextDecoder().decode(row.json)) };
    }
    return mapStack(this.#lastUsed.map, stack);
  }
}
