import * as z from "zod";
import { isRecord } from "../../kube/object.ts";
import { fromBase64 } from "../../protocol/signing.ts";

/** Shorter values, such as `1` or `on`, would blot out unrelated text. */
const SHORTEST_VALUE = 4;
/** A line of a longer value is hidden by itself too, since a parser's error may quote only that line. */
const SHORTEST_LINE = 16;
const decoder = new TextDecoder();

/** The values of the Secrets that one run has read or written, so that they can be kept out of what is reported. */
export class SecretValues {
  readonly #texts = new Set<string>();

  /** Takes note of a Secret, or of a patch for one. */
  learn(secret: unknown): void {
    if (Array.isArray(secret)) {
      for (const step of secret) this.#learnPatchStep(step);
      return;
    }
    const { data, stringData } = isRecord(secret) ? secret : {};
    for (const value of textsIn(stringData)) this.#add(value);
    for (const value of textsIn(data)) {
      this.#add(value);
      if (z.base64().safeParse(value).success) this.#add(decoder.decode(fromBase64(value)));
    }
  }

  redact(text: string): string {
    // The longest go first, or hiding a part of one would leave the rest of it.
    const found = [...this.#texts].filter((value) => text.includes(value)).sort((a, b) => b.length - a.length);
    return found.reduce((rest, value) => rest.replaceAll(value, "[redacted]"), text);
  }

  #learnPatchStep(step: unknown): void {
    const { path, value } = isRecord(step) ? step : {};
    const [, field = "", key] = String(path).split("/");
    this.learn({ [field]: key === undefined ? value : { value } });
  }

  #add(value: string): void {
    const lines = value.split("\n").map((line) => line.trim());
    for (const text of [value.trim(), ...lines.filter(({ length }) => length >= SHORTEST_LINE)]) {
      // A logged field is JSON, where the value appears escaped.
      if (text.length >= SHORTEST_VALUE) this.#texts.add(text).add(JSON.stringify(text).slice(1, -1));
    }
  }
}

function textsIn(record: unknown): string[] {
  return Object.values(isRecord(record) ? record : {}).filter((value) => typeof value === "string");
}
