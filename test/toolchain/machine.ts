import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

const UTILITIES = "chmod cksum cp cut dirname find ln mkdir readlink rm sleep touch uname";

/** A directory that stands in for a machine with only the shell's utilities on PATH, and an empty cache. */
export function bareMachine() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "outrigger test ")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const at = (...parts) => join(root, ...parts);
  mkdirSync(at("bin"));
  const found = execFileSync("/bin/sh", ["-c", `for u in ${UTILITIES}; do command -v $u; done`], { encoding: "utf8" });
  for (const file of found.trim().split("\n")) symlinkSync(file, at("bin", file.split("/").pop()));

  function program(file, body = "") {
    mkdirSync(dirname(at(file)), { recursive: true });
    writeFileSync(at(file), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  }
  return {
    at,
    program,
    env: { PATH: at("bin"), XDG_CACHE_HOME: at("cache") },
    /** A package manager that notes each call, then runs `body` with `$prefix` set. */
    conda(name, body) {
      const findPrefix = `while [ "$1" != --prefix ]; do shift; done; prefix=$2; mkdir -p "$prefix/bin"`;
      program(`bin/${name}`, `echo "$*" >>"${at("conda-calls")}"\n${findPrefix}\n${body}`);
    },
  };
}
