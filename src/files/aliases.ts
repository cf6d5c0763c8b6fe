import { type Document, isAlias, isCollection, isNode, isPair, isScalar } from "yaml";
import { LIMITS } from "../protocol/limits.ts";
import type { Fail } from "./keys.ts";

/** What the aliases of one file may stand for, in characters. It is the size of the largest placement. */
const MAX_EXPANSION = 8 * 1024 * 1024;

/** A part of a document, with about the size and the depth that it has as JSON. */
interface Measured {
  part: unknown;
  size: number;
  depth: number;
}

/**
 * Puts the anchored node in the place of each alias, and fails if one file's documents would be too large or too deep.
 * Nothing is copied, so this is quick whatever they would expand to. The parser's own guard counts aliases and not what
 * they stand for, and its errors quote an alias, which may be a password that begins with `*`.
 */
export function aliasResolver(fail: Fail): (document: Document) => void {
  /** An anchor has no measure yet while its own node is being read. */
  const anchors = new Map<string, { measured?: Measured }>();
  let expansion = 0;

  function measure(part: unknown): Measured {
    if (isPair(part)) {
      const [key, value] = [measure(part.key), measure(part.value)];
      Object.assign(part, { key: key.part, value: value.part });
      return { part, size: key.size + value.size, depth: Math.max(key.depth, value.depth) };
    }
    if (isAlias(part)) {
      const { measured } =
        anchors.get(part.source) ?? fail(part, "an alias has no anchor; quote the value that begins with *");
      if (!measured) fail(part, "an alias is circular, as it stands within its own anchor");
      expansion += measured.size;
      if (expansion > MAX_EXPANSION) fail(part, "its aliases may stand for 8 MiB in all, and pass that");
      return measured;
    }
    const result = { part, size: isScalar(part) ? String(part.value).length + 3 : 3, depth: 0 };
    const anchor: { measured?: Measured } = {};
    if (isNode(part) && part.anchor) anchors.set(part.anchor, anchor);
    if (isCollection(part)) {
      for (const [index, item] of part.items.map(measure).entries()) {
        part.items[index] = item.part;
        result.size += item.size;
        result.depth = Math.max(result.depth, item.depth);
      }
      if (++result.depth > LIMITS.jsonDepth) fail(part, `it nests deeper than ${LIMITS.jsonDepth} levels`);
    }
    anchor.measured = result;
    return result;
  }

  return (document) => {
    anchors.clear();
    measure(document.contents);
  };
}
