// An index term is a short text that stands for one way to find an object: by its owner, by the value of an indexed
// field, or by its namespace and the values of some labels. The cache files objects under terms, and tracked reads
// file queries under them, so that neither has to look at everything when one thing changes.
import type { Entry } from "../../apiserver/entry.ts";
import { own } from "../../kube/object.ts";
import type { Query } from "../../protocol/query.ts";

/** What a family of lists asks for: the values of these labels, in one namespace or in all. */
interface Shape {
  namespaced: boolean;
  labels: readonly string[];
}

/** Each shape costs every object a place in the index. Lists of further shapes are found by their namespace alone. */
const MAX_SHAPES = 16;

/** Gives queries and objects their terms. Labels are indexed only in the combinations that some query has used. */
export class IndexTerms {
  readonly #shapes = new Map<string, Shape>();

  /** Rises whenever `termsOf` begins to give more terms. */
  get generation(): number {
    return this.#shapes.size;
  }

  /** The narrowest term that every object in the answer to a list has, or `undefined` if there is none. */
  termOf({ namespace, owner, fields: [field] = [], labels = [] }: Query): string | undefined {
    if (owner !== undefined) return owner;
    if (field) return fieldTerm(field.path, field.value);
    const exact = labels.flatMap(({ key, operator, values = [] }) =>
      operator === "In" && values.length === 1 ? [[key, values[0] as string] as const] : [],
    );
    const namespaced = namespace !== undefined;
    let shape: Shape = { namespaced, labels: exact.map(([key]) => key) };
    if (!this.#shapes.has(idOf(shape)) && this.#shapes.size >= MAX_SHAPES) shape = { namespaced, labels: [] };
    if (!namespaced && shape.labels.length === 0) return undefined;
    this.#shapes.set(idOf(shape), shape);
    return labelTerm(shape, namespace, Object.fromEntries(exact));
  }

  /** Every term under which an object is found. */
  termsOf({ namespace, labels, owner, fields }: Entry): string[] {
    const terms = owner ? [owner.uid] : [];
    for (const [path, values] of fields ? Object.entries(fields) : []) {
      for (const value of values) terms.push(fieldTerm(path, value));
    }
    for (const shape of this.#shapes.values()) {
      const term = labelTerm(shape, namespace, labels);
      if (term !== undefined) terms.push(term);
    }
    return terms;
  }
}

function idOf({ namespaced, labels }: Shape): string {
  return `${namespaced} ${labels.join()}`;
}

function fieldTerm(path: string, value: string): string {
  return `field ${path} ${value}`;
}

function labelTerm(shape: Shape, namespace: string | undefined, labels: Entry["labels"]): string | undefined {
  let term = `in ${shape.namespaced ? namespace : ""}`;
  for (const key of shape.labels) {
    const value = own(labels, key);
    if (value === undefined) return undefined;
    term += ` ${key}=${value}`;
  }
  return term;
}
