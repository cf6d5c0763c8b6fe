import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface Process {
  readonly running: boolean;
  /** Resolves when the process has ended, to its exit code, or to null if it had none. */
  readonly exited: Promise<number | null>;
  /** The end of what the process has printed. */
  output(): string;
  /** Polls `check` until it is true. Fails with the process's output if it ends first, or hangs. */
  waitUntil(check: () => Promise<boolean>): Promise<void>;
  signal(name: NodeJS.Signals): void;
  /** Sends SIGKILL and waits for the end. */
  kill(): Promise<void>;
}

/** A temporary directory and processes, none of which outlive this process, however it ends. */
export interface Sandbox {
  readonly directory: string;
  spawn(command: string, args: string[], env?: NodeJS.ProcessEnv): Process;
  close(): Promise<void>;
}

/** Generous, because it only ends a hang. */
const START_TIMEOUT_MS = 180_000;

// No handler runs on SIGKILL, but the kernel does close our pipes. So a shell outside our process group reads the
// list of live process groups from a pipe, and cleans up when the pipe ends. The second removal is for a process that
// was still writing as it died.
const REAPER = `
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$1"
if [ -n "$groups" ]; then sleep 1; rm -rf "$1"; fi
`;

export function createSandbox(parent: string): Sandbox {
  const directory = join(parent, `outrigger-${randomBytes(6).toString("hex")}`);
  mkdirSync(directory, { mode: 0o700 });
  const reaper = spawn("/bin/sh", ["-c", REAPER, "outrigger-reaper", directory], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
  });
  const reaped = once(reaper, "exit");
  const live = new Map<number, Process>();
  const report = () => reaper.stdin.write(`${[...live.keys()].join(" ")}\n`);
  // If someone killed the reaper, close() still ends the processes.
  reaper.stdin.on("error", () => {});
  let closing: Promise<void> | undefined;

  return {
    directory,
    spawn(command, args, env = process.env) {
      if (closing) throw new Error(`Cannot start ${basename(command)} after stop().`);
      const { pid, handle } = launch(command, args, env, directory);
      if (pid !== undefined) {
        live.set(pid, handle);
        report();
        // Process ids are reused, so the reaper must forget one as soon as it is free.
        void handle.exited.then(() => live.delete(pid) && report());
      }
      return handle;
    },
    close() {
      closing ??= (async () => {
        await Promise.all([...live.values()].map((child) => child.kill()));
        reaper.stdin.end();
        await reaped;
      })();
      return closing;
    },
  };
}

function launch(command: string, args: string[], env: NodeJS.ProcessEnv, directory: string) {
  const name = basename(command);
  const logFile = join(directory, `${name}.log`);
  const log = openSync(logFile, "a");
  // Detached, so that Ctrl-C reaches only the parent, which can then stop things in order.
  const child = spawn(command, args, { detached: true, env, stdio: ["ignore", log, log] });
  closeSync(log);

  let ending: string | undefined;
  const exited = new Promise<number | null>((resolve) => {
    child.once("error", (error) => {
      ending = `could not be run (${error.message})`;
      resolve(null);
    });
    child.once("exit", (code, signal) => {
      ending = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      resolve(code);
    });
  });
  const output = () => readFileSync(logFile, "utf8").trimEnd().split("\n").slice(-15).join("\n");

  const handle: Process = {
    get running() {
      return ending === undefined;
    },
    exited,
    output,
    async waitUntil(check) {
      const deadline = Date.now() + START_TIMEOUT_MS;
      while (!(await check().catch(() => false))) {
        if (ending) throw new Error(`${name} ${ending} before it was ready. Its last output:\n${output()}`);
        if (Date.now() > deadline) {
          throw new Error(`${name} was not ready after ${START_TIMEOUT_MS / 1000} s. Its last output:\n${output()}`);
        }
        await sleep(100);
      }
    },
    signal: (name) => void child.kill(name),
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
  };
  return { pid: child.pid, handle };
}
