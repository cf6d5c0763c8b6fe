import type { KubeObject } from "../../../index.ts";
import type { Bare, TemplateMeaning } from "./adapter.ts";
import { canonicalJson, hashOf } from "./hash.ts";

/** The hash of a template as it is spelt. Outrigger's first release labelled every object with it. */
const hashOfText = (template: Bare) => hashOf(canonicalJson(template));

/**
 * What an object is to a template: made from it, made from an earlier one and able to follow in place, unable to
 * follow, or made from a template that no revision holds.
 */
export type Verdict = "current" | "editable" | "outdated" | "unknown";

type HashOn = (object: KubeObject) => string | undefined;

/** One of a set's templates for sub-resources. It judges an object by the hash of the template that made the object. */
export class Template {
  readonly text: Bare;
  readonly name: string;
  /** The hash that a new object is labelled with. */
  readonly hash: string;
  readonly #meaning: TemplateMeaning | undefined;
  /** Each known version of this template by its hashes. The one that was last in force has the highest `recency`. */
  readonly #versions = new Map<string | undefined, { text: Bare; same: boolean; recency: number }>();

  /** `earlier` holds the templates of the set's revisions, oldest first. */
  constructor(text: Bare, earlier: readonly Bare[], meaning: TemplateMeaning | undefined) {
    this.text = text;
    this.name = text.metadata.name ?? "";
    this.hash = meaning ? meaning.hash(text) : hashOfText(text);
    this.#meaning = meaning;
    const versions = [text, ...earlier.filter(({ metadata }) => metadata.name === text.metadata.name)];
    for (const [recency, other] of versions.entries()) {
      const version = { text: other, same: meaning?.same(other, text) ?? other === text, recency };
      this.#versions.set(hashOfText(other), version);
      if (meaning) this.#versions.set(meaning.hash(other), version);
    }
  }

  /** The version of this template that has the hash. */
  versionWith(hash: string | undefined): Bare | undefined {
    return this.#versions.get(hash)?.text;
  }

  /** An object is outdated only on proof, since its target then starts again without the object's data. */
  judge(object: KubeObject, hashOn: HashOn, siblings: readonly KubeObject[] = []): Verdict {
    const version = this.#versions.get(hashOn(object));
    if (!version) return this.#meaning ? "unknown" : "outdated";
    if (version.same) return "current";
    const inPlace = this.#meaning?.inPlace;
    if (!inPlace?.possible(object, version.text, this.text)) return "outdated";
    if (inPlace.possible(this.text as KubeObject, this.text, version.text)) return "editable";
    // The template asks for less than it did, as when it stops naming a class. If the ID still has the object from before
    // it asked for more, this is a rollback, and the data is in that one.
    const isRollback = siblings.some((other) => other !== object && this.#versions.get(hashOn(other))?.same);
    return isRollback ? "outdated" : "editable";
  }

  /**
   * The object to attach to an ID's next target. An ID can have retained several that would do, and its data is in the
   * one whose version of this template was last in force.
   */
  choose(objects: readonly KubeObject[], hashOn: HashOn): KubeObject | undefined {
    const recency = (object: KubeObject) => this.#versions.get(hashOn(object))?.recency ?? -1;
    const usable = objects.filter((object) => this.judge(object, hashOn, objects) !== "outdated");
    return usable.toSorted((a, b) => recency(b) - recency(a))[0];
  }
}
