import { execFileSync, fork, type Serializable } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Process ids, by the name under which their CPU time is reported. */
export type Pids = Record<string, number>;

const HAS_PROC = existsSync("/proc/self/stat");
const ps = (...args: string[]): string => execFileSync("ps", args, { encoding: "utf8" }).trim();
const claimed = new Set<number>();

/** A child of this process that has this text in its command line, and was not asked for before. */
export function findChild(text: string): number {
  for (const line of ps("-A", "-ww", "-o", "pid=,ppid=,args=").split("\n")) {
    const [pid = 0, parent] = line.trim().split(/\s+/, 2).map(Number);
    if (parent !== process.pid || !line.includes(text) || claimed.has(pid)) continue;
    claimed.add(pid);
    return pid;
  }
  throw new Error(`no process with "${text}" in its command line is running`);
}

export function cpuSeconds(pid: number): number {
  if (!HAS_PROC)
    return ps("-o", "time=", "-p", String(pid))
      .split(":")
      .reduce((sum, part) => 60 * sum + Number(part), 0);
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  // User and system time, in hundredths of a second. The name before them may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

export function residentMb(pid: number): number {
  return (Number(ps("-o", "rss=", "-p", String(pid))) * 1024) / 1e6;
}

export interface Helper<Greeting, Answer> {
  pid: number;
  /** What it sent when it had started. */
  greeting: Greeting;
  ask(message: Serializable): Promise<Answer>;
  stop(): Promise<void>;
}

/** Runs a script of this folder, which ends with this process at the latest. */
export async function startHelper<Greeting, Answer = Greeting>(
  script: string,
  args: string[] = [],
): Promise<Helper<Greeting, Answer>> {
  const child = fork(join(import.meta.dirname, script), args, { execArgv: [] });
  const exited = once(child, "exit");
  const failed = exited.then(([code]) => Promise.reject(new Error(`${script} ended with code ${code}`)));
  const next = async <Message>(): Promise<Message> => (await Promise.race([once(child, "message"), failed]))[0];
  return {
    pid: child.pid ?? 0,
    greeting: await next(),
    ask(message) {
      child.send(message);
      return next();
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
