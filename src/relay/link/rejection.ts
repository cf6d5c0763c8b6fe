import { Mismatch } from "../../protocol/versions.ts";
import { backoff, type Clock, sleep } from "../clock.ts";

type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** Headers that tell which of Cloudflare's features answered, and let the request be found in its logs. */
const TELLING_HEADERS = ["cf-mitigated", "cf-ray"];

/** The Worker, or a gateway in front of it, answered a request and did not accept it. */
export class Rejection extends Error {
  readonly status: number;
  /** The answer is in the Worker's own form, so the request reached it and was billed. */
  readonly byWorker: boolean;
  readonly retryAfterMs: number;

  constructor(status: number, body: string, headers: ResponseHeaders = {}) {
    const reason = workersReason(body);
    const telling = TELLING_HEADERS.flatMap((name) => (headers[name] ? `${name}: ${headers[name]}` : []));
    const details = telling.length > 0 ? ` (${telling.join(", ").slice(0, 200)})` : "";
    super(
      reason === undefined
        ? `a gateway answered ${status}: ${gatewaysReason(status, body)}${details}`
        : `the Worker answered ${status}: ${reason}${details}`,
    );
    this.status = status;
    this.byWorker = reason !== undefined;
    this.retryAfterMs = Number(headers["retry-after"]) * 1000 || 0;
  }
}

function workersReason(body: string): string | undefined {
  try {
    const { error } = JSON.parse(body) as { error: unknown };
    return typeof error === "string" ? error.slice(0, 500) : undefined;
  } catch {
    return undefined;
  }
}

function gatewaysReason(status: number, body: string): string {
  if (status >= 300 && status < 400) {
    return "a redirect, which is not followed; is Cloudflare Access in front, and its token missing?";
  }
  const gist = (/<title>([^<]*)/i.exec(body)?.[1] ?? body)
    .slice(0, 200)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return `${gist ? `"${gist}"; ` : ""}this does not look like an Outrigger Worker`;
}

/**
 * How long to wait before trying the Worker again. A request that the Worker itself refuses is billed, and will be
 * refused until somebody acts, so it is tried only every few minutes. Any other fault may end at any moment.
 */
export function retryDelay(error: unknown, failures: number, random: number): number {
  const afterRefusal = backoff(failures, 1000, 300_000, random);
  // A relay that is ahead must be back soon after the deploy, since the deploy turns the old relay away.
  if (error instanceof Mismatch) return error.workerIsBehind ? 2000 + 1000 * random : afterRefusal;
  if (!(error instanceof Rejection)) return backoff(failures, 200, 5000, random);
  const refused = error.byWorker && error.status < 500 && error.status !== 429 && error.status !== 408;
  const wait = refused ? afterRefusal : backoff(failures, 200, 10_000, random);
  return Math.max(Math.min(error.retryAfterMs, 300_000), wait);
}

/** A step of the wall clock that is larger than this is somebody setting it. */
const CLOCK_JUMP_MS = 30_000;

/**
 * Waits before trying the Worker again, but not once the cause of a refusal may be gone: when `hasNews` says so, or
 * the wall clock, which dates every signature, has been set.
 */
export async function waitToRetry(
  clock: Clock,
  ms: number,
  signal: AbortSignal,
  hasNews: () => Promise<boolean> | boolean = () => false,
): Promise<void> {
  const offset = clock.wall() - clock.now();
  for (const until = clock.now() + ms; clock.now() < until && !signal.aborted; ) {
    if (Math.abs(clock.wall() - clock.now() - offset) > CLOCK_JUMP_MS || (await hasNews())) return;
    await sleep(clock, Math.min(1000, until - clock.now()), signal);
  }
}
