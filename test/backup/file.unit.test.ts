import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { readBackup, writeBackup } from "../../src/backup/command/file.ts";
import { backupKey } from "../../src/backup/command/key.ts";
import { parseRows, readRows } from "../../src/backup/storage/rows.ts";
import { KEY, scratchFile } from "./support.ts";

const head = { id: crypto.randomUUID(), at: 1, secret: "s", audit: { id: 1, at: 1 } };
const part = (name) => ({ of: "key", name, rows: "[]", first: true, last: true });

async function written(path = scratchFile()) {
  await writeBackup(path, KEY, async (append) => {
    const end = { clusters: 0, placements: 0, keys: 2, gaps: [] };
    for (const frame of [{ head }, { parts: [part("a")] }, { parts: [part("b")] }, { end }]) await append(frame);
  });
  return path;
}

/** The header, and then each frame. */
function pieces(path) {
  const bytes = readFileSync(path);
  const found = [bytes.subarray(0, 51)];
  for (let at = 51; at < bytes.length; at += found.at(-1).length) {
    found.push(bytes.subarray(at, at + 4 + bytes.readUInt32BE(at)));
  }
  return found;
}

test("a backup reads as it was written, and only its owner may read the file", async () => {
  const path = await written();
  const read = await readBackup(path, KEY, async (backup) => [backup.head, await Array.fromAsync(backup.parts("key"))]);
  expect(read).toEqual([head, [[part("a")], [part("b")]]]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("no part of a file is used if any of it is wrong", async () => {
  const path = await written();
  const [header, first, a, b, end] = pieces(path);
  const [, , foreign] = pieces(await written());
  const flipped = end.map((byte, i) => (i === 20 ? byte ^ 1 : byte));
  const later = Buffer.from(header.toString("latin1").replace("backup 1", "backup 2"), "latin1");
  for (const [parts, message, key = KEY] of [
    [[header, first, a, b, end], "is not the key", `${KEY}!`],
    [[header, first, a, b], "is cut short"],
    [[header, first, a, b, end.subarray(0, -1)], "is cut short"],
    [[header, first, b, a, end], "is damaged"],
    [[header, first, a, end], "is damaged"],
    [[header, first, foreign, b, end], "is damaged"],
    [[header, first, a, b, flipped], "is damaged"],
    [[header, first, a, b, end, end], "goes on after its end"],
    [[later, first, a, b, end], "has format 2, and this command reads 1; upgrade"],
    [[], "is not a file that `outrigger backup` wrote"],
  ]) {
    writeFileSync(path, Buffer.concat(parts));
    await expect(readBackup(path, key, async () => "used")).rejects.toThrow(message);
  }
});

test("a backup that fails leaves the earlier one, and nothing else", async () => {
  const path = await written();
  const before = readFileSync(path);
  const failing = writeBackup(path, KEY, (append) => append({ head }).then(() => Promise.reject(new Error("gone"))));
  await expect(failing).rejects.toThrow("gone");
  expect([readFileSync(path), readdirSync(dirname(path))]).toEqual([before, ["fleet.backup"]]);
  await expect(written(dirname(path))).rejects.toThrow("is not a regular file");
});

test("a file that is no backup is not replaced", async () => {
  const path = scratchFile("fleet.yaml");
  writeFileSync(path, "clusters: []\n");
  await expect(written(path)).rejects.toThrow("is not a backup, so it is not replaced");
  expect(readFileSync(path, "utf8")).toBe("clusters: []\n");
});

test.for([undefined, "\n", "hunter2", "ab".repeat(20)])("the key %j is refused, with a way to make one", (key) => {
  expect(() => backupKey({ OUTRIGGER_BACKUP_KEY: key }, "backup")).toThrow("openssl rand -base64 32");
});

test("a line's end is no part of the key", () => {
  expect(backupKey({ OUTRIGGER_BACKUP_KEY: `${KEY}\r\n` }, "restore")).toBe(KEY);
});

const storing = (rows) => ({ list: ({ startAfter = "" }) => rows.filter(([key]) => key > startAfter) });

test("rows keep what JSON would lose, and one that cannot be kept fails the backup", () => {
  const rows = [
    ["a", { bytes: new Uint8Array([0, 255]), big: 2n ** 63n, never: -Infinity, holes: [undefined, null] }],
    ["b", ["~i1", "~", "\ud83d", JSON.parse('{"__proto__":{"~u":"~u"}}')]],
  ];
  expect(parseRows(readRows(storing(rows)).rows)).toEqual(rows);
  expect(() => readRows(storing([["c", { when: new Date() }]]))).toThrow("cannot hold the stored field when");
});
