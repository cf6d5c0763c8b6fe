import { expect } from "vitest";
import { runProgram } from "../../src/cli/program.ts";

let queue = Promise.resolve();

/**
 * Runs the command in this process, which takes milliseconds where a new one takes a third of a second. Its environment
 * is PATH and `variables`. Commands run one at a time, because they share the process's streams and exit code. A command
 * that must keep running, such as `logs -f`, needs a process of its own.
 */
export function runCommand(args, variables = {}) {
  const result = queue.then(() => runAlone(args, variables));
  queue = result.catch(() => {});
  return result;
}

async function runAlone(args, variables) {
  const { env, stdout, stderr } = process;
  const writes = [stdout.write, stderr.write];
  const printed = { stdout: "", stderr: "" };
  process.env = { PATH: env.PATH, NODE_COMPILE_CACHE: env.NODE_COMPILE_CACHE, ...variables };
  for (const name of ["stdout", "stderr"]) {
    process[name].write = (text) => {
      printed[name] += text;
      return true;
    };
  }
  try {
    await runProgram(args);
    return { code: process.exitCode ?? 0, ...printed };
  } finally {
    [stdout.write, stderr.write] = writes;
    Object.assign(process, { env, exitCode: undefined });
  }
}

/** The command, with shorthands that check its exit code. `worker` gives it a URL and a token. */
export function commandLine(worker?, more = {}) {
  const run = (...args) =>
    runCommand(args, { OUTRIGGER_URL: worker?.url, OUTRIGGER_ADMIN_TOKEN: worker?.adminToken, ...more });
  async function exits(code, ...args) {
    const { code: actual, stdout, stderr } = await run(...args);
    expect(actual, `outrigger ${args.join(" ")}\n${stdout}${stderr}`).toBe(code);
    return code === 1 ? stdout + stderr : stdout;
  }
  return {
    run,
    exits,
    ok: (...args) => exits(0, ...args),
    json: async (...args) => JSON.parse(await exits(0, ...args, "--json")),
  };
}
