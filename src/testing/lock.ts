import { readlink, rm, symlink } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Runs `work` while holding a lock between processes. The lock is a symbolic link to its holder's process id, because
 * that is made and filled in one step. A dead holder's lock is taken over. Two waiters can both do so at once, so the
 * lock saves repeated work, and `work` must still publish its result atomically.
 */
export async function withLock<T>(path: string, onWait: (holder: number) => void, work: () => Promise<T>): Promise<T> {
  let announced = false;
  while (!(await acquire(path))) {
    const holder = await readlink(path).then(Number, ignore("ENOENT"));
    if (holder === undefined) continue;
    if (isAlive(holder)) {
      if (!announced) onWait(holder);
      announced = true;
      await sleep(200);
    } else {
      await rm(path, { force: true });
    }
  }
  try {
    return await work();
  } finally {
    await rm(path, { force: true });
  }
}

function acquire(path: string): Promise<boolean | undefined> {
  return symlink(String(process.pid), path).then(() => true, ignore("EEXIST"));
}

function ignore(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
  };
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
