/**
 * The file of a backup, a stored format that every later release restores. It begins with the line `outrigger-backup 1`
 * and a salt of 32 bytes. Frames follow, each with its length in 4 bytes, a nonce of 12, and gzipped JSON under
 * AES-256-GCM. The key comes from `OUTRIGGER_BACKUP_KEY` by PBKDF2-SHA-256 with 600,000 rounds. Each frame's position is
 * authenticated and the last is marked, so a frame that is missing, moved or from another file is noticed.
 */
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { copyFile, type FileHandle, open, realpath, rename, rm, stat } from "node:fs/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { type Cipher, cipherOf } from "../protocol/cipher.ts";
import { Head, Part, type Subject } from "../protocol/parts.ts";

const FORMAT = 1;
const NAME = "outrigger-backup";
const MAGIC = `${NAME} ${FORMAT}\n`;
const SALT_BYTES = 32;
const LENGTH_BYTES = 4;
const MAX_FRAME_BYTES = 32 * 1024 * 1024;

export const Summary = z.object({
  clusters: z.int(),
  placements: z.int(),
  keys: z.int(),
  /** What the backup lacks, and why. */
  gaps: z.array(z.object({ name: z.string(), why: z.string() })),
});
export type Summary = z.infer<typeof Summary>;

/** One `head`, then `parts` of one class at a time, and then one `end`. */
export const Frame = z.object({ head: Head.optional(), parts: z.array(Part).optional(), end: Summary.optional() });
export type Frame = z.infer<typeof Frame>;

/** A passphrase is accepted, so guessing is made slow. The salt gives each file a key of its own. */
async function cipherFor(key: string, salt: Uint8Array<ArrayBuffer>): Promise<Cipher> {
  const material = await crypto.subtle.importKey("raw", Buffer.from(key), "PBKDF2", false, ["deriveBits"]);
  const derivation = { name: "PBKDF2", hash: "SHA-256", salt, iterations: 600_000 };
  return cipherOf(new Uint8Array(await crypto.subtle.deriveBits(derivation, material, 256)));
}

const placeOf = (index: number): string => `${MAGIC}${index}`;

/** The file appears at `path` whole or not at all. `fill` is told whether it will replace one. */
export async function writeBackup<T>(
  path: string,
  key: string,
  fill: (append: (frame: Frame) => Promise<void>, replaces: boolean) => Promise<T>,
): Promise<T> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw new Error(`${path} is not a regular file; --to takes the name of a file`);
  const replaces = existing !== undefined && existing.size > 0;
  if (replaces && !(await beginsAsBackup(path))) throw new Error(`${path} is not a backup, so it is not replaced`);
  const target = existing ? await realpath(path) : path;
  const draft = `${target}.${randomBytes(4).toString("hex")}.partial`;
  const file = await open(draft, "wx", 0o600).catch((error) => cannot("write", path, error));
  const interrupted = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", interrupted).once("SIGTERM", interrupted);
  try {
    const salt = randomBytes(SALT_BYTES);
    const cipher = await cipherFor(key, salt);
    let frames = 0;
    let written = file.appendFile(Buffer.concat([Buffer.from(MAGIC), salt]));
    const append = (frame: Frame): Promise<void> => {
      written = written.then(async () => {
        const sealed = await cipher.seal(gzipSync(JSON.stringify(frame)), placeOf(frames++));
        const length = Buffer.alloc(LENGTH_BYTES);
        length.writeUInt32BE(sealed.length);
        await file.appendFile(Buffer.concat([length, sealed])).catch((error) => cannot("write", path, error));
      });
      return written;
    };
    await written;
    const result = await fill(append, replaces);
    await file.sync();
    await rename(draft, target);
    return result;
  } finally {
    process.off("SIGINT", interrupted).off("SIGTERM", interrupted);
    await file.close();
    await rm(draft, { force: true });
  }
}

async function beginsAsBackup(path: string): Promise<boolean> {
  const file = await open(path).catch((error) => cannot("read", path, error));
  const { buffer } = await file.read(Buffer.alloc(NAME.length), 0, NAME.length, 0).finally(() => file.close());
  return buffer.toString() === NAME;
}

/** Copies a backup aside, and says where to, unless it is known to be incomplete. One with another key may be complete. */
export async function keepIfComplete(path: string, key: string): Promise<string | undefined> {
  if (await readBackup(path, key, async ({ summary }) => summary.gaps.length > 0).catch(() => false)) return undefined;
  const copy = `${path}.earlier`;
  await copyFile(path, copy).catch((error) => cannot("write", copy, error));
  return copy;
}

export interface Backup {
  head: Head;
  summary: Summary;
  /** The parts of one class, in the order in which they were written. */
  parts(of: Subject["of"]): AsyncIterable<Part[]>;
}

/** Calls `use` only once every byte of the file has been checked. */
export async function readBackup<T>(path: string, key: string, use: (backup: Backup) => Promise<T>): Promise<T> {
  const found = await stat(path).catch((error) => cannot("read", path, error));
  // It is read twice, which a pipe does not allow.
  if (!found.isFile()) throw new Error(`${path} is not a regular file; --from takes the name of a file`);
  const file = await open(path).catch((error) => cannot("read", path, error));
  try {
    return await use(await verify(file, path, key));
  } finally {
    await file.close();
  }
}

async function verify(file: FileHandle, path: string, key: string): Promise<Backup> {
  const { size } = await file.stat();
  const damaged = (how: string): Error => new Error(`${path} ${how}; use another copy of the backup`);
  async function bytesAt(position: number, length: number): Promise<Buffer<ArrayBuffer>> {
    if (position + length > size || length > MAX_FRAME_BYTES) throw damaged("is cut short or damaged");
    return (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
  }

  const start = (await bytesAt(0, Math.min(size, 32))).toString("latin1");
  if (!start.startsWith(MAGIC)) {
    const format = Number(/^outrigger-backup (\d+)\n/.exec(start)?.[1]);
    if (format > FORMAT)
      throw new Error(`${path} has format ${format}, and this command reads ${FORMAT}; upgrade Outrigger`);
    if (start.includes(NAME)) throw damaged("is damaged, as by a program that took it for text");
    throw new Error(`${path} is not a file that \`outrigger backup\` wrote`);
  }
  const cipher = await cipherFor(key, await bytesAt(MAGIC.length, SALT_BYTES));

  async function frameAt(position: number, index: number): Promise<Frame & { next: number }> {
    const length = (await bytesAt(position, LENGTH_BYTES)).readUInt32BE();
    const plain = await cipher.open(await bytesAt(position + LENGTH_BYTES, length), placeOf(index));
    if (!plain && index === 0) {
      throw new Error(`OUTRIGGER_BACKUP_KEY is not the key that ${path} was made with, or the file's start is damaged`);
    }
    if (!plain) throw damaged(`is damaged after byte ${position}`);
    return { ...Frame.parse(JSON.parse(gunzipSync(plain).toString())), next: position + LENGTH_BYTES + length };
  }

  let frame = await frameAt(MAGIC.length + SALT_BYTES, 0);
  const head = Head.parse(frame.head);
  const frames: { position: number; index: number; of: Subject["of"] | undefined }[] = [];
  while (!frame.end) {
    const [position, index] = [frame.next, frames.length + 1];
    frame = await frameAt(position, index);
    frames.push({ position, index, of: frame.parts?.[0]?.of });
  }
  if (frame.next !== size) throw damaged("goes on after its end");
  return {
    head,
    summary: frame.end,
    async *parts(wanted) {
      for (const { position, index, of } of frames)
        if (of === wanted) yield (await frameAt(position, index)).parts ?? [];
    },
  };
}

const REASONS: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EACCES: "permission is denied",
  ENOSPC: "the disk is full",
};

function cannot(verb: string, path: string, { code = "", message }: NodeJS.ErrnoException): never {
  throw new Error(`cannot ${verb} ${path}: ${REASONS[code] ?? message}`);
}
