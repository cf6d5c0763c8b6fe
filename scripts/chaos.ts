// Edits objects in two clusters while breaking everything around them, and checks that Outrigger keeps its promises.
import { randomInt } from "node:crypto";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { messageOf } from "../src/kube/errors.ts";
import { FAULTS, type FaultKind } from "./chaos/faults.ts";
import { CHECKS, createFindings } from "./chaos/findings.ts";
import { runChaos } from "./chaos/run.ts";

const MAX_SHOWN = 5;

const atLeast =
  (least: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };

function addKind(name: string, earlier: FaultKind[] = []): FaultKind[] {
  const kind = FAULTS.find((one) => one.name === name);
  if (kind) return [...earlier, kind];
  throw new InvalidArgumentError(`The kinds are: ${FAULTS.map((one) => one.name).join("; ")}.`);
}

const command = new Command("npm run chaos --")
  .option("--seed <number>", "picks the faults, their order and the edits (default: random)", atLeast(0))
  .option("--faults <count>", "how many to stage; every kind comes at least once", atLeast(1), 1000)
  .option("--only <kind>", "stage only this kind of fault; may be repeated", addKind)
  .option("--deadline <seconds>", "an edit that has not taken effect by then is lost", atLeast(1), 180)
  .option("--recovery <seconds>", "the time that an edit may take once the last fault has ended", atLeast(0), 15)
  .option("--sabotage", "break the Worker and the relay on purpose, to show that the checks can fail")
  .parse();
const flags = command.opts<{
  seed?: number;
  faults: number;
  only?: FaultKind[];
  deadline: number;
  recovery: number;
  sabotage?: boolean;
}>();
const { seed = randomInt(1e9), faults, only: kinds = FAULTS, deadline, recovery, sabotage = false } = flags;
if (faults < kinds.length) command.error(`--faults must be ${kinds.length} or more, so that every kind comes once`);

const startedAt = Date.now();
const logDirectory = mkdtempSync(join(tmpdir(), "outrigger-chaos-"));
const logFile = join(logDirectory, "log.jsonl");
const log = (line: object): void =>
  appendFileSync(logFile, `${JSON.stringify({ ms: Date.now() - startedAt, ...line })}\n`);
const say = (line: string): void =>
  console.log(`${String(Math.round((Date.now() - startedAt) / 1000)).padStart(4)} s  ${line}`);
const findings = createFindings((check, problem) => {
  log({ level: "error", message: check, problem });
  if (findings.of(check).length < MAX_SHOWN) say(`FAILED, ${check}: ${problem}`);
});

const cleanUps: (() => unknown)[] = [];
let passed = false;
say(`Seed ${seed}. The log is ${logFile}`);
try {
  const figures = await runChaos({
    seed,
    faults,
    kinds,
    findings,
    say,
    log,
    recoveryMs: recovery * 1000,
    deadlineMs: deadline * 1000,
    sabotaged: sabotage,
    onStop: (cleanUp) => cleanUps.push(cleanUp),
  });
  const verdicts = CHECKS.map((check) => [
    check,
    findings.of(check).length ? `FAILED (${findings.of(check).length})` : "none",
  ]);
  console.log();
  for (const [name, value] of [...Object.entries(figures), ...verdicts]) console.log(`${name?.padEnd(36)}${value}`);
  passed = CHECKS.every((check) => findings.of(check).length === 0);
} catch (error) {
  say(`The run could not go on: ${messageOf(error)}`);
}
for (const cleanUp of cleanUps.reverse()) await Promise.try(cleanUp).catch(() => {});
if (passed) rmSync(logDirectory, { recursive: true });
console.log(passed ? "\nPassed." : `\nFailed. Read ${logFile}, or repeat it with --seed ${seed} --faults ${faults}`);
process.exit(passed ? 0 : 1);
