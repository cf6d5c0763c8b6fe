// CEL's `matches`. JavaScript's own matcher backtracks and cannot be interrupted, so one pattern could hold the isolate
// for ever. Here it only ever tests one character, and the places that a match can have reached are followed together.

interface Subject {
  text: string;
  /** Called with the number of places that are about to be tried. It throws to end the match. */
  charge(places: number): void;
}

/** From the places where a part of a pattern may begin, the places where it can end. */
type Part = (from: readonly number[], subject: Subject) => readonly number[];

/** Bounds how deep groups nest. */
const MAX_TOKENS = 500;
const FLAGS = /^\(\?([ims]+)\)/;
const TOKEN =
  /\((?:\?:|\?P?<\w+>)?|\[\^?(?:\\.|[^\]\\])+\]|\\[pP]\{\w+\}|\\x\w\w|\\.|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gsu;
const REPEAT = /^(?:([*+?])|\{(\d+)(,(\d*))?\})/;
/** What RE2 and JavaScript spell differently. */
const RESPELT = new Map([
  ["\\A", "(?<![^])"],
  ["\\z", "(?![^])"],
  ["{", "\\{"],
  ["}", "\\}"],
]);

/** Whether the pattern is found anywhere in a text. */
export type Pattern = (subject: Subject) => boolean;

/** Takes RE2's syntax. Throws a `SyntaxError`. */
export function compilePattern(pattern: string): Pattern {
  const flags = FLAGS.exec(pattern)?.[1] ?? "";
  const tokens = (pattern.replace(FLAGS, "").match(TOKEN) ?? []).reverse();
  if (tokens.length > MAX_TOKENS) throw new SyntaxError(`it has more than ${MAX_TOKENS} parts`);

  function choice(): Part {
    const branches = [sequence()];
    while (tokens.at(-1) === "|" && tokens.pop()) branches.push(sequence());
    return (from, subject) => {
      subject.charge(from.length * branches.length);
      return [...new Set(branches.flatMap((branch) => branch(from, subject)))];
    };
  }

  function sequence(): Part {
    const parts: Part[] = [];
    while (![undefined, "|", ")"].includes(tokens.at(-1))) {
      const token = tokens.pop() as string;
      const part = token.startsWith("(") ? choice() : single(token, flags);
      if (token.startsWith("(") && !tokens.pop()) throw new SyntaxError("a ( is not closed");
      parts.push(REPEAT.test(tokens.at(-1) ?? "") ? repeated(part, tokens.pop() as string) : part);
    }
    return (from, subject) =>
      parts.reduce((places, part) => (places.length > 0 ? part(places, subject) : places), from);
  }

  const whole = choice();
  if (tokens.length > 0) throw new SyntaxError("a ) closes nothing");
  return (subject) => whole([...Array(subject.text.length + 1).keys()], subject).length > 0;
}

/** One character, class or anchor. */
function single(token: string, flags: string): Part {
  // RE2 lets any punctuation be escaped.
  const escaped = token.replace(/\\([ -/:-@[-`{-~])/g, (_, mark: string) => `\\x${mark.charCodeAt(0).toString(16)}`);
  const matcher = new RegExp(RESPELT.get(token) ?? escaped, `uy${flags}`);
  return (from, { text, charge }) => {
    charge(from.length);
    return from.flatMap((place) => {
      matcher.lastIndex = place;
      return matcher.test(text) ? matcher.lastIndex : [];
    });
  };
}

function repeated(part: Part, token: string): Part {
  const [, sign, low, comma, high] = REPEAT.exec(token) ?? [];
  const least = Number(low ?? sign === "+");
  const most = sign === "?" ? 1 : sign || comma ? Number(high || Infinity) : least;
  if (most < least) throw new SyntaxError(`${token} counts backwards`);
  return (from, subject) => {
    const reached = new Set<number>();
    let places = from;
    for (let count = 0; places.length > 0; count++) {
      if (count >= least) places = places.filter((place) => !reached.has(place) && reached.add(place));
      if (count === most) break;
      places = part(places, subject);
    }
    return [...reached];
  };
}
