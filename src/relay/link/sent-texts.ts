import { hash, randomUUID } from "node:crypto";
import { mapTexts, REUSED_SIZE } from "../../protocol/reused-texts.ts";

/** A shorter text is not worth keeping. */
const MIN_LENGTH = 256;

/** Remembers which texts the hub keeps, so that none is sent twice. `protocol/reused-texts.ts` has the format. */
export class SentTexts {
  readonly #sender = randomUUID().slice(0, 8);
  /** By digest, the oldest first. */
  readonly #kept = new Map<string, { number: number; length: number }>();
  #hubTexts: string | undefined;
  #count = 0;
  #size = 0;

  /** Takes the id of the hub's kept texts, from its latest message. */
  noteHubTexts(id: string): void {
    if (id === this.#hubTexts) return;
    this.#hubTexts = id;
    this.#kept.clear();
    this.#size = 0;
  }

  /** The hub must get the results of this method in the order of the calls. */
  shorten(reply: string): string {
    const shortened = mapTexts(reply, (text) => {
      if (text.length < MIN_LENGTH) return text;
      const digest = hash("sha256", text, "base64");
      const known = this.#kept.get(digest);
      if (known) return `=${known.number}`;
      this.#kept.set(digest, { number: ++this.#count, length: text.length });
      this.#size += text.length;
      return `+${this.#count}=${text}`;
    });
    for (const [digest, { length }] of this.#kept) {
      if (this.#size <= REUSED_SIZE) break;
      this.#kept.delete(digest);
      this.#size -= length;
    }
    const floor = this.#kept.values().next().value?.number ?? this.#count + 1;
    return `~${this.#sender} ${floor}\n${shortened}`;
  }
}
