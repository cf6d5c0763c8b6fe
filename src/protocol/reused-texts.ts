// Runs read the same objects again and again: many keys read one ConfigMap, and an owner lists all its Pods when one of
// them changes. So the hub keeps the texts that it was last sent, and the relay sends a number in place of each.
//
// Such a reply begins with the line `~SENDER FLOOR`. SENDER names the relay's numbering, and the hub may forget every
// text whose number is below FLOOR. Between the reply's tabs and line ends, `+7=TEXT` is a text to keep as number 7,
// and `=7` stands for that text.
import { cut } from "./frames.ts";
import { LIMITS } from "./limits.ts";

/** The most characters that a relay asks a hub to keep. */
export const REUSED_SIZE = 4 * 1024 * 1024;

const SEPARATORS = /([\t\n])/;

/** Changes each of the texts in a message, and leaves the tabs and line ends between them. */
export function mapTexts(message: string, change: (text: string) => string): string {
  return message
    .split(SEPARATORS)
    .map((part, i) => (i % 2 === 0 ? change(part) : part))
    .join("");
}

/** The texts that one hub keeps for its relay. */
export class KeptTexts {
  /** The relay must stop referring to earlier texts when this changes. */
  #id = crypto.randomUUID().slice(0, 8);
  #sender = "";
  #size = 0;
  readonly #byNumber = new Map<number, string>();

  get id(): string {
    return this.#id;
  }

  get size(): number {
    return this.#size;
  }

  /** Gives a reply whole, or `undefined` if it refers to a text that is no longer kept. */
  expand(reply: string): string | undefined {
    if (!reply.startsWith("~")) return reply;
    const end = reply.indexOf("\n");
    const [sender = "", floor] = reply.slice(1, end).split(" ");
    if (sender !== this.#sender) this.#forgetBelow(Number.POSITIVE_INFINITY);
    this.#sender = sender;
    let intact = true;
    let size = 0;
    const whole = mapTexts(reply.slice(end + 1), (part) => {
      const text = part.startsWith("=") ? this.#byNumber.get(Number(part.slice(1))) : this.#keep(part);
      size += text?.length ?? 0;
      // A few numbers must not expand to more than one message could have held.
      intact &&= text !== undefined && size <= LIMITS.messageBytes;
      return intact ? (text as string) : "";
    });
    this.#forgetBelow(Number(floor));
    if (!intact || this.#size > REUSED_SIZE) this.clear();
    return intact ? whole : undefined;
  }

  clear(): void {
    this.#forgetBelow(Number.POSITIVE_INFINITY);
    this.#id = crypto.randomUUID().slice(0, 8);
  }

  #keep(part: string): string {
    if (!part.startsWith("+")) return part;
    const [number, slice] = cut(part.slice(1), "=");
    // A slice would keep the whole message in memory.
    const text = structuredClone(slice);
    this.#byNumber.set(Number(number), text);
    this.#size += text.length;
    return text;
  }

  #forgetBelow(floor: number): void {
    for (const [number, text] of this.#byNumber) {
      if (number >= floor) return;
      this.#byNumber.delete(number);
      this.#size -= text.length;
    }
  }
}
