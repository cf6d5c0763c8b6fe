import * as z from "zod";
import manifest from "../../package.json" with { type: "json" };

export const VERSION: string = manifest.version;

/**
 * Covers the messages between a relay and the Worker, and the admin routes that the command calls. Raise it for any
 * change that the other side cannot ignore. Stored rows have a format of their own.
 */
export const PROTOCOL = 2;

/** How one side says what it is. Every release must be able to read this from every other. */
export const Versions = z.object({ version: z.string().max(64), protocol: z.int() });
export type Versions = z.infer<typeof Versions>;

export const OWN_VERSIONS: Versions = { version: VERSION, protocol: PROTOCOL };

/** The Worker's answers carry its `Versions` here, as JSON. */
export const VERSIONS_HEADER = "outrigger-versions";

/**
 * Without the flag, a busy hub keeps its old code for minutes. The new relay cannot use that hub, and the new Worker
 * already refuses the old relay, so the cluster would not be reconciled meanwhile.
 */
export const DEPLOY_COMMAND = "npx wrangler deploy --durable-objects-code-update-mode immediate";

/** Two sides speak different protocols. */
export class Mismatch extends Error {
  readonly workerIsBehind: boolean;
  readonly problem: string;
  readonly fix: string;

  constructor(workerIsBehind: boolean, problem: string, fix: string) {
    super(`${problem}: ${fix}`);
    this.workerIsBehind = workerIsBehind;
    this.problem = problem;
    this.fix = fix;
  }
}

type Stated = Partial<Versions> | undefined;

/** Why a relay or the command cannot work with the Worker, if it cannot. A Worker that states no protocol is older. */
export function mismatchOf(side: "relay" | "command", its: Stated, worker: Stated): Mismatch | undefined {
  if (its?.protocol === worker?.protocol) return undefined;
  const workerIsBehind = (worker?.protocol ?? 0) < (its?.protocol ?? 0);
  const named = (part: string, stated: Stated): string => `the ${part}${stated?.version ? ` (${stated.version})` : ""}`;
  const problem = `${named(side, its)} is ${workerIsBehind ? "newer" : "older"} than ${named("Worker", worker)}`;
  const upgrade =
    side === "relay"
      ? "run `outrigger cluster join` or `helm upgrade`"
      : "run the command of the Outrigger that is deployed";
  return new Mismatch(workerIsBehind, problem, workerIsBehind ? `deploy with \`${DEPLOY_COMMAND}\`` : upgrade);
}
