import { remember } from "../../common/remember.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Answer, BatchHead, BatchItem } from "../../protocol/batch.ts";
import { encodeFrame } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import { PROTOCOL } from "../../protocol/versions.ts";
import type { Clock } from "../clock.ts";
import type { Log } from "../log.ts";
import { decodeAnswer } from "./answers.ts";
import { type Poster, SLOWEST_UPLOAD } from "./poster.ts";
import { Rejection, retryDelay, waitToRetry } from "./rejection.ts";
import { Silence } from "./silence.ts";
import { SendWindow } from "./window.ts";

/** A delivery or a mapping. */
export interface Item {
  /** The same for each attempt to send the same key or object. */
  id: string;
  head: BatchItem;
  body: string;
  /** How long the Worker may take, once it has the item. */
  timeoutMs: number;
  onSent?(): void;
}

export interface BatchesOptions {
  poster: Pick<Poster, "post">;
  clock: Clock;
  log: Log;
  /** The origin of the Worker, for messages. */
  workerOrigin: string;
  /** The outside origins that the relay calls on a controller's behalf. */
  origins: string[];
  manifest(): Manifest | undefined;
  onManifest(manifest: Manifest): void;
  onOpen(): void;
}

interface Waiting extends Pick<Item, "id" | "timeoutMs" | "onSent"> {
  line: string;
  resolve(answer: Answer): void;
}

/** Items of a like size, which share a bound on what is in flight. */
interface Lane {
  readonly waiting: Waiting[];
  readonly window: SendWindow;
}

const CHECK_TIMEOUT_MS = 10_000;
/** An item of up to this many characters never waits behind a larger one. */
const SMALL = 8 * 1024;
const MAX_SUSPECTS = 10_000;

/**
 * Posts deliveries and mappings to the Worker in batches, and tells a bad item from a bad link.
 *
 * When a batch fails, its unanswered items become suspects, and an empty batch checks the link. A suspect is sent
 * alone. If it fails again while the link works, the fault is its own. While the link does not work, only empty
 * batches are sent, so an outage costs one small request at a time.
 */
export class Batches {
  readonly #options: BatchesOptions;
  readonly #small: Lane = { waiting: [], window: new SendWindow() };
  readonly #large: Lane = { waiting: [], window: new SendWindow() };
  /** For each suspect, how many of its failures in a row were silence. */
  readonly #suspects = new Map<string, number>();
  #open = true;
  #flushing = false;
  #closed = false;
  #failures = 0;
  #revision = 0;
  #problem: string | undefined;
  #answeredAt = Number.NEGATIVE_INFINITY;
  #rest: AbortController | undefined;
  #linkCheck: Promise<boolean> | undefined;

  constructor(options: BatchesOptions) {
    this.#options = options;
  }

  /** False while the link is in doubt, or is being given a rest. */
  get open(): boolean {
    return this.#open;
  }

  /** Why the Worker takes no batch at all, if it does not. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** When the Worker last answered a whole batch, on the monotonic clock. */
  get answeredAt(): number {
    return this.#answeredAt;
  }

  /**
   * Never rejects. An item that was not answered gets a `lost` acknowledgement, whose fault is `refused` if the item
   * itself is to blame, and `link` otherwise.
   */
  send({ id, head, body, timeoutMs, onSent }: Item): Promise<Answer> {
    return new Promise((resolve) => {
      const line = encodeFrame(head, body);
      (line.length <= SMALL ? this.#small : this.#large).waiting.push({ id, line, timeoutMs, onSent, resolve });
      this.#flushSoon();
    });
  }

  /** Asks whether the manifest is still the Worker's. */
  check(): void {
    if (!this.#rest && !this.#closed) void this.#postEmpty();
  }

  /** The hub says that the cluster's record has reached this revision. */
  noteRevision(revision: number): void {
    this.#revision = revision;
    if (revision !== this.#options.manifest()?.revision) this.check();
  }

  /** Takes no new work for a time, and then checks the link. */
  backOff(ms: number): void {
    if (this.#rest || this.#closed) return;
    const rest = new AbortController();
    this.#rest = rest;
    this.#open = false;
    void waitToRetry(this.#options.clock, ms, rest.signal).then(() => rest.signal.aborted || this.resume());
  }

  /** Ends a backoff, because the Worker is evidently back. */
  resume(): void {
    this.#rest?.abort();
    this.#rest = undefined;
    this.check();
  }

  close(): void {
    this.#closed = true;
    this.#rest?.abort();
    this.#loseWaiting();
  }

  #flushSoon(): void {
    if (this.#flushing) return;
    this.#flushing = true;
    process.nextTick(() => {
      this.#flushing = false;
      if (this.#closed) return this.#loseWaiting();
      for (const lane of [this.#small, this.#large]) {
        for (let batch = this.#nextBatch(lane); batch.length > 0; batch = this.#nextBatch(lane)) {
          void this.#postItems(batch, lane.window);
        }
      }
    });
  }

  #nextBatch({ waiting, window }: Lane): Waiting[] {
    const target = Math.min(LIMITS.batchTarget, window.size);
    let count = 0;
    let length = 0;
    for (const { id, line } of waiting) {
      const alone = this.#suspects.has(id);
      length += line.length;
      if (count > 0 && (alone || length > target || count >= LIMITS.batchItems)) break;
      if (!window.fits(length)) break;
      count++;
      if (alone) break;
    }
    return waiting.splice(0, count);
  }

  async #postItems(items: Waiting[], window: SendWindow): Promise<void> {
    const unanswered = new Set(items);
    const lines = items.map(({ line }) => line).join("");
    for (const item of items) {
      item.line = "";
      item.onSent?.();
    }
    const inFlight = this.#occupy(window, lines.length);
    try {
      const outdated = await this.#post(lines, items, inFlight.confirm, (answer) => {
        const item = items[answer.item ?? -1];
        if (!item || !unanswered.delete(item)) return;
        this.#suspects.delete(item.id);
        item.resolve(answer);
      });
      if (unanswered.size > 0 && !outdated) throw new Error("the stream of acknowledgements was cut short");
      this.#succeeded();
    } catch (error) {
      inFlight.abandon();
      await this.#findFault([...unanswered], items.length === 1, error);
    }
    for (const item of unanswered) this.#lose(item);
  }

  /** Counts a body as in flight until it is confirmed or abandoned. */
  #occupy(window: SendWindow, length: number): { confirm(): void; abandon(): void } {
    const { clock } = this.#options;
    const sentAt = clock.now();
    let inFlight = true;
    const end = (confirmed: boolean): void => {
      if (!inFlight) return;
      inFlight = false;
      cancel();
      if (confirmed) window.confirmed(length, clock.now() - sentAt);
      else window.abandoned(length);
      this.#flushSoon();
    };
    // A gateway that holds responses back gives no confirmation until the slowest run has ended.
    const cancel = clock.after(2000 + length / SLOWEST_UPLOAD, () => end(false));
    window.sent(length);
    return { confirm: () => end(true), abandon: () => end(false) };
  }

  async #findFault(unanswered: Waiting[], sentAlone: boolean, error: unknown): Promise<void> {
    if (this.#closed) return;
    if (isAboutEveryRequest(error)) return this.#failed(error);
    const accused = sentAlone ? unanswered.find(({ id }) => this.#suspects.has(id)) : undefined;
    for (const { id } of unanswered) {
      const silences = error instanceof Silence ? (this.#suspects.get(id) ?? 0) + 1 : 0;
      remember(this.#suspects, id, silences, MAX_SUSPECTS);
    }
    const linkWorks = this.#checkLink();
    if (accused && (await linkWorks)) {
      const message = `the Worker takes other deliveries, but this one did not get through: ${messageOf(error)}`;
      accused.resolve({ ack: { outcome: "lost", fault: "refused", error: message } });
    }
  }

  #checkLink(): Promise<boolean> {
    if (this.#rest) return Promise.resolve(false);
    this.#open = false;
    this.#linkCheck ??= this.#postEmpty().finally(() => {
      this.#linkCheck = undefined;
    });
    return this.#linkCheck;
  }

  async #postEmpty(): Promise<boolean> {
    try {
      await this.#post("", [], ignore, ignore);
      this.#succeeded();
      return true;
    } catch (error) {
      this.#failed(error);
      return false;
    }
  }

  /** Gives whether the Worker ran nothing, and answered with a manifest because the relay's was out of date. */
  async #post(
    lines: string,
    items: readonly Waiting[],
    onArrived: () => void,
    onAnswer: (answer: Answer) => void,
  ): Promise<boolean> {
    const { poster, origins, manifest, onManifest } = this.#options;
    const known = manifest();
    const revision = Math.max(this.#revision, known?.revision ?? 0);
    // Naming a revision whose manifest we lack must not pass for having it.
    const code = revision === known?.revision ? known.code : undefined;
    let outdated = false;
    await poster.post({
      body: encodeFrame({ protocol: PROTOCOL, code, revision, origins } satisfies BatchHead) + lines,
      timeoutMs: Math.max(CHECK_TIMEOUT_MS, ...items.map(({ timeoutMs }) => timeoutMs)),
      silences: Math.max(0, ...items.map(({ id }) => this.#suspects.get(id) ?? 0)),
      onArrived,
      onLine(line) {
        const answer = decodeAnswer(line);
        onAnswer(answer);
        if (!answer.manifest) return;
        outdated = true;
        // An answer that was overtaken by a newer one must not bring back an older manifest.
        if (manifest() === known || answer.manifest.revision > (manifest()?.revision ?? 0)) onManifest(answer.manifest);
      },
    });
    return outdated;
  }

  #succeeded(): void {
    const { clock, log, onOpen } = this.#options;
    if (this.#problem) log("info", "the Worker is taking batches again");
    this.#problem = undefined;
    this.#answeredAt = clock.now();
    this.#failures = 0;
    if (this.#rest || this.#open) return;
    this.#open = true;
    onOpen();
  }

  #failed(error: unknown): void {
    const { clock, log, workerOrigin } = this.#options;
    if (this.#closed) return;
    const problem =
      error instanceof Rejection ? error.message : `cannot post to the Worker at ${workerOrigin}: ${messageOf(error)}`;
    if (problem !== this.#problem) log("warn", problem);
    this.#problem = problem;
    if (!this.#rest) this.backOff(retryDelay(error, ++this.#failures, clock.random()));
    this.#loseWaiting();
  }

  #loseWaiting(): void {
    for (const { waiting } of [this.#small, this.#large]) for (const item of waiting.splice(0)) this.#lose(item);
  }

  #lose({ resolve }: Waiting): void {
    resolve({ ack: { outcome: "lost", fault: "link", error: this.#problem } });
  }
}

/** A wrong credential and a request to slow down have nothing to do with what a batch holds. */
function isAboutEveryRequest(error: unknown): boolean {
  return error instanceof Rejection && (error.status === 401 || error.status === 429 || error.retryAfterMs > 0);
}

function ignore(): void {}
