import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

/** A peer that is ready to run, or the reason why it is not. */
export type Peer = { version: string; program: string } | { skipped: string };

const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "outrigger", "bench");
const run = promisify(execFile);
const works = (command: string, ...args: string[]): Promise<boolean> =>
  run(command, args).then(
    () => true,
    () => false,
  );

export async function buildControllerRuntime(progress: (line: string) => void): Promise<Peer> {
  const cwd = join(import.meta.dirname, "controller-runtime");
  const sources = await Promise.all(
    ["go.mod", "main.go", "widget.go"].map((name) => readFile(join(cwd, name), "utf8")),
  );
  const program = join(CACHE, `controller-runtime-${digest(sources.join())}`);
  if (!existsSync(program)) {
    if (!(await works("go", "version"))) return { skipped: "go is not on PATH" };
    progress("Building the controller-runtime peer. This happens once, and takes a few minutes.");
    await mkdir(CACHE, { recursive: true });
    await run("go", ["build", "-buildvcs=false", "-o", program, "."], { cwd });
  }
  return { program, version: /controller-runtime v(\S+)/.exec(sources[0] ?? "")?.[1] ?? "" };
}

export async function buildKopf(progress: (line: string) => void): Promise<Peer> {
  const file = join(import.meta.dirname, "kopf", "requirements.txt");
  const requirements = await readFile(file, "utf8");
  const venv = join(CACHE, `kopf-${digest(requirements)}`);
  const program = join(venv, "bin", "python");
  if (!existsSync(join(venv, ".complete"))) {
    if (!(await works("python3", "-c", "import ensurepip, sys; assert sys.version_info >= (3, 10)")))
      return { skipped: "python3 (3.10 or later, with venv) is not on PATH" };
    progress("Installing Kopf. This happens once.");
    await run("python3", ["-m", "venv", "--clear", venv]);
    await run(program, ["-m", "pip", "install", "--quiet", "--requirement", file]);
    await writeFile(join(venv, ".complete"), "");
  }
  return { program, version: /^kopf==(\S+)/m.exec(requirements)?.[1] ?? "" };
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}
