import { createReadStream } from "node:fs";

/** The bytes of a file, and how to name it in an error. */
export interface Source {
  origin: string;
  bytes: Uint8Array;
}

/** Reads a file, or standard input for `-`. It stops as soon as there is more than `maxMiB`. */
export async function readSource(path: string, maxMiB: number): Promise<Source> {
  const origin = path === "-" ? "standard input" : path;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
    size += chunk.length;
    if (size > maxMiB * 1024 * 1024)
      throw new Error(`${origin} is over ${maxMiB} MiB, which is the most that it may be`);
    chunks.push(chunk);
  }
  return { origin, bytes: Buffer.concat(chunks) };
}
