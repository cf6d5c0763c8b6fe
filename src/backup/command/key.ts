const MIN_LENGTH = 32;
/** Random text of that length, even in hexadecimal, has more different characters than this. */
const MIN_VARIETY = 8;

/** A key is never a flag, where `ps` would show it. */
export function backupKey(env: NodeJS.ProcessEnv, command: "backup" | "restore"): string {
  const key = env.OUTRIGGER_BACKUP_KEY?.trim() ?? "";
  const fix =
    command === "backup"
      ? "make one with `openssl rand -base64 32`, and keep it apart from the backups, which cannot be read without it"
      : "set it to the key that the backup was made with";
  if (key === "") throw new Error(`OUTRIGGER_BACKUP_KEY is not set; ${fix}`);
  if (command === "backup" && (key.length < MIN_LENGTH || new Set(key).size < MIN_VARIETY)) {
    throw new Error(
      `OUTRIGGER_BACKUP_KEY is too easy to guess: it needs ${MIN_LENGTH} or more random characters; ${fix}`,
    );
  }
  return key;
}
