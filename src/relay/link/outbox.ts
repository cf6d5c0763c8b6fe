import { encodeFrame } from "../../protocol/frames.ts";
import type { FromRelay } from "../../protocol/tunnel.ts";
import type { Clock } from "../clock.ts";
import { SentTexts } from "./sent-texts.ts";
import { SendWindow } from "./window.ts";

/** The relay's answer to one message from the hub. */
export interface TunnelReply {
  text: string;
  /** Among large replies the lowest rank goes first, so that older runs finish before newer ones get any bytes. */
  rank: number;
  /** The hub may keep the reply's texts for later ones to refer to. It must hold no Secret's data. */
  reusable?: boolean;
  /** Set for a reply that its run can do without, by running again later. */
  expiry?: {
    /** After this time, on the monotonic clock, the run is unlikely to finish if the reply has yet to start. */
    at: number;
    /** Gives the short text to send instead. */
    giveUp(): string;
  };
}

export interface OutboxOptions {
  clock: Clock;
  send(message: string): void;
  /** Sends a ping. The caller must then call `notePing`, as for a heartbeat. */
  ping(): void;
  /** Replies have begun to wait for a long time. */
  onCongested(): void;
}

interface Waiting extends TunnelReply {
  id: string;
  since: number;
  /** How many characters of it have been sent. */
  sent: number;
}

/** A reply of up to this many characters is sent at once. */
const SMALL = 8 * 1024;
/** A reply of up to this many characters goes ahead of larger ones, and is never split. */
const PART = 32 * 1024;
/** The rank of a reply that fits one part, and that of the larger reply which is being sent. */
const [AHEAD, BEGUN] = [-2, -1];
const CONGESTED_MS = 2000;
const MIN_PATIENCE_MS = 5000;
/** The hub gives up on a reply that has not begun after `TIMING.call`. */
const MAX_PATIENCE_MS = 30_000;

/**
 * Sends the replies of one connection no faster than the link carries them, so that heartbeats and small replies
 * overtake large ones. A large reply goes in parts. A ping follows them, and its pong confirms that they have arrived.
 */
export class Outbox {
  readonly sentTexts = new SentTexts();
  readonly #options: OutboxOptions;
  readonly #window = new SendWindow();
  #waiting: Waiting[] = [];
  /** For each ping that has yet to be answered, the characters that were sent between it and the one before. */
  readonly #pings: { length: number; at: number }[] = [];
  #sincePing = 0;

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  get hasBacklog(): boolean {
    return this.#waiting.length > 0;
  }

  reply(id: string, reply: TunnelReply): void {
    if (reply.text.length <= SMALL) this.#send({ reply: id }, reply.text);
    else {
      const fitsOnePart = reply.text.length <= PART;
      const rank = fitsOnePart ? AHEAD : reply.rank;
      const reusable = reply.reusable === true && !fitsOnePart;
      const place = this.#waiting.findLastIndex((other) => other.rank <= rank) + 1;
      this.#waiting.splice(place, 0, { ...reply, rank, reusable, id, since: this.#options.clock.now(), sent: 0 });
      this.#drain();
    }
  }

  notePing(): void {
    this.#pings.push({ length: this.#sincePing, at: this.#options.clock.now() });
    this.#sincePing = 0;
  }

  notePong(): void {
    const ping = this.#pings.shift();
    if (ping) this.#window.confirmed(ping.length, this.#options.clock.now() - ping.at);
    this.#giveUpOnLateReplies();
    this.#drain();
  }

  #drain(): void {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      if (next.rank > BEGUN) this.#begin(next);
      const end = this.#endOfPart(next);
      const length = end - next.sent;
      if (!this.#window.fits(length)) return;
      const last = end === next.text.length;
      this.#send(last ? { reply: next.id } : { part: next.id }, next.text.slice(next.sent, end));
      next.sent = end;
      if (last) this.#waiting.shift();
      this.#window.sent(length);
      this.#sincePing += length;
      this.#options.ping();
    }
  }

  /** From here on no other large reply overtakes this one, because later ones may refer to its texts. */
  #begin(reply: Waiting): void {
    reply.rank = BEGUN;
    if (reply.reusable) reply.text = this.sentTexts.shorten(reply.text);
  }

  #endOfPart({ text, sent }: Waiting): number {
    const end = sent + Math.max(PART, Math.floor(this.#window.size / 4));
    if (end >= text.length) return text.length;
    // Half of a surrogate pair would not survive being encoded.
    return (text.codePointAt(end - 1) ?? 0) > 0xffff ? end - 1 : end;
  }

  /** Ending a run now costs a few bytes. Letting it time out would waste its reply, and count as its failure. */
  #giveUpOnLateReplies(): void {
    const now = this.#options.clock.now();
    if (this.#waiting.some(({ since, sent }) => sent === 0 && now - since > CONGESTED_MS)) this.#options.onCongested();
    this.#waiting = this.#waiting.filter(({ id, since, rank, expiry }, place) => {
      if (!expiry || place === 0 || rank === BEGUN) return true;
      if (now < Math.max(since + MIN_PATIENCE_MS, Math.min(expiry.at, since + MAX_PATIENCE_MS))) return true;
      this.#send({ reply: id }, expiry.giveUp());
      return false;
    });
  }

  #send(head: FromRelay, text: string): void {
    this.#options.send(encodeFrame(head) + text);
  }
}
