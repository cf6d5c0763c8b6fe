import type { Bare, TemplateMeaning } from "./adapter.ts";
import { canonicalJson, hashOf } from "./hash.ts";

/** The hash of a template as it is spelt. Outrigger's first release labelled every object with it. */
const hashOfText = (template: Bare) => hashOf(canonicalJson(template));

/** One of a set's templates for sub-resources. It judges an object by the hash of the template that made the object. */
export class Template {
  readonly text: Bare;
  readonly name: string;
  /** The hash that a new object is labelled with. */
  readonly hash: string;
  /** The hashes of this template's spellings, the one that was last in force at the end. */
  readonly #current: string[] = [];
  /** The hashes of templates that meant something else. If the adapter knows no meanings, every other hash is one. */
  readonly #outdated: Set<string> | undefined;

  /** `earlier` holds the templates of the set's revisions, oldest first. */
  constructor(text: Bare, earlier: readonly Bare[], meaning: TemplateMeaning | undefined) {
    this.text = text;
    this.name = text.metadata.name ?? "";
    this.hash = meaning ? meaning.hash(text) : hashOfText(text);
    if (meaning) {
      this.#outdated = new Set();
      for (const other of [text, ...earlier.filter(({ metadata }) => metadata.name === text.metadata.name)]) {
        const hashes = [hashOfText(other), meaning.hash(other)];
        if (meaning.same(other, text)) this.#current.push(...hashes);
        else for (const hash of hashes) this.#outdated.add(hash);
      }
    } else this.#current.push(this.hash);
  }

  /** An object is outdated only on proof, since replacing it loses its data. */
  judge(hash: string | undefined): "current" | "outdated" | "unknown" {
    if (hash !== undefined && this.#current.includes(hash)) return "current";
    return !this.#outdated || (hash !== undefined && this.#outdated.has(hash)) ? "outdated" : "unknown";
  }

  /**
   * The object to attach to an ID's next target. An ID can have retained several that were made from different
   * spellings of this template, and its data is in the one whose spelling was last in force.
   */
  choose<T>(objects: readonly T[], hashOn: (object: T) => string | undefined): T | undefined {
    const recency = (object: T) => this.#current.lastIndexOf(hashOn(object) ?? "");
    const usable = objects.filter((object) => this.judge(hashOn(object)) !== "outdated");
    return usable.toSorted((a, b) => recency(b) - recency(a))[0];
  }
}
