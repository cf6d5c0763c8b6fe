// How a change to an object or a patch is shown: briefly, where it differs, and with no value of a Secret.
import { excerpts, type FieldChange, fieldChanges } from "../../kube/field-changes.ts";
import { stringifyJson } from "../../kube/json.ts";
import { deepEqual, isRecord, own } from "../../kube/object.ts";
import { SecretValues } from "../../protocol/secret-values.ts";
import type { Content } from "./render.ts";

export interface ShownFields {
  /** The first of the fields that change. Each run of lines that changes in a text counts as one. */
  fields: FieldChange[];
  moreFields: number;
}

const SHOWN = { perObject: 30, perDiff: 1000, pathLength: 300 };
/** How many lines are searched for the place where two texts agree again. */
const LOOK_AHEAD = 100;

const WITHHELD = "(withheld)";
/** A stand-in for a withheld value as JSON has it, whole or cut off by the end of an excerpt. */
const STAND_IN = /"\\u0000\d*"?/g;
/** The annotations in which kubectl and kapp keep a copy of a whole object, as a key or at the end of a pointer. */
const COPY = /(last-applied-configuration|kapp\.k14s\.io(\/|~1)original)$/;

/** Kinds such as SealedSecret and ClusterSecret hold values too. An ExternalSecret only says where they are. */
function holdsSecrets(kind: unknown): boolean {
  return typeof kind === "string" && kind.endsWith("Secret") && !kind.endsWith("ExternalSecret");
}

/** Shows the changes of one diff, within one bound on their number. */
export class FieldDisplay {
  /** These are also hidden where another object repeats them. */
  readonly #secrets = new SecretValues();
  #room = SHOWN.perDiff;

  constructor(contents: readonly (Pick<Content, "objects" | "patches"> | undefined)[]) {
    for (const { objects, patches } of contents.filter((one) => one !== undefined)) {
      for (const object of objects) if (holdsSecrets(object.kind)) this.#secrets.learn(object);
      for (const { target, patch } of patches) if (holdsSecrets(target.kind)) this.#secrets.learn(patch);
    }
  }

  between(from: object, to: object): ShownFields {
    if (deepEqual(from, to)) return { fields: [], moreFields: 0 };
    const standIns = new Map<string, string>();
    const changes = fieldChanges(masked(from, standIns, to), masked(to, standIns, from));
    const limit = Math.min(SHOWN.perObject, this.#room);
    const fields: FieldChange[] = [];
    let moreFields = 0;
    for (const change of changes) {
      if (fields.length >= limit) moreFields++;
      else for (const part of this.#partsOf(change)) fields.length < limit ? fields.push(shown(part)) : moreFields++;
    }
    this.#room -= fields.length;
    return { fields, moreFields };
  }

  #partsOf(change: FieldChange<unknown>): FieldChange<unknown>[] {
    // This comes before any cut, which could leave a part of a value.
    const [before, after] = this.#secrets.redactData([change.before, change.after]);
    const path = change.path.slice(0, SHOWN.pathLength);
    const areTexts = typeof before === "string" && typeof after === "string" && (before + after).includes("\n");
    return areTexts && before !== after ? lineChanges(path, before, after) : [{ path, before, after }];
  }
}

function shown({ path, before, after }: FieldChange<unknown>): FieldChange {
  const cut = excerpts(before, after);
  return { path, before: cut.before?.replace(STAND_IN, WITHHELD), after: cut.after?.replace(STAND_IN, WITHHELD) };
}

/**
 * A copy in which each secret value has a stand-in. Equal values share one, so a diff still finds what has changed. It
 * leaves out the maps and lists that it shares with `other`, the value that it is to be compared with.
 */
function masked(value: unknown, standIns: Map<string, string>, other: unknown, isSecret = false): unknown {
  if (Array.isArray(value)) return value.map((item) => masked(item, standIns, undefined, isSecret));
  if (isRecord(value)) {
    // A reference to a Secret has its kind too, and no metadata.
    const whole = isSecret || (holdsSecrets(value.kind) && "metadata" in value);
    const patches = isRecord(value.target) && holdsSecrets(value.target.kind);
    const setsCopy = typeof value.path === "string" && COPY.test(value.path);
    const hides = (key: string): boolean =>
      whole || COPY.test(key) || (patches && key === "patch") || (setsCopy && key === "value");
    const fields = Object.entries(value).flatMap(([key, part]) => {
      const counterpart = isRecord(other) ? own(other, key) : undefined;
      const isShared = typeof part === "object" && part === counterpart;
      return isShared ? [] : [[key, masked(part, standIns, counterpart, hides(key))]];
    });
    return Object.fromEntries(fields);
  }
  if (value === undefined || !(isSecret || (typeof value === "string" && quotesSecret(value)))) return value;
  const text = stringifyJson(value);
  if (!standIns.has(text)) standIns.set(text, `\0${standIns.size}`);
  return standIns.get(text);
}

/** Whether a text holds a Secret's manifest, in YAML or JSON. */
function quotesSecret(text: string): boolean {
  return /\bkind["']?: ?["']?\w{0,20}Secret\b/.test(text) && /\b(data|stringData)["']?:/.test(text);
}

/** One change for each run of lines that differs. */
function lineChanges(path: string, before: string, after: string): FieldChange<unknown>[] {
  const [old, next] = [before.split("\n"), after.split("\n")];
  /** How many lines to pass over on each side until they agree again. */
  function gapAt(i: number, j: number): [number, number] {
    for (let both = 1; both <= LOOK_AHEAD; both++) {
      for (let gone = 0; gone <= both; gone++) {
        if (old[i + gone] === next[j + both - gone]) return [gone, both - gone];
      }
    }
    return [old.length - i, next.length - j];
  }
  const joined = (lines: string[]): string | undefined => (lines.length > 0 ? lines.join("\n") : undefined);
  const changes: FieldChange<unknown>[] = [];
  for (let [i, j] = [0, 0]; i < old.length || j < next.length; ) {
    // What is past the last run that can be shown counts as one.
    const rest: [number, number] = [old.length - i, next.length - j];
    const isSame = old[i] === next[j];
    const [gone, come] = isSame ? [1, 1] : changes.length < SHOWN.perObject ? gapAt(i, j) : rest;
    if (!isSame) {
      const [was, is] = [old.slice(i, i + gone), next.slice(j, j + come)];
      changes.push({ path: `${path}, line ${j + 1}`, before: joined(was), after: joined(is) });
    }
    [i, j] = [i + gone, j + come];
  }
  return changes;
}
