/** An escape, a character class, the start of a special group, or a counted repeat. */
const TOKEN = /\\(?:u\{[\da-fA-F]+\}|u[\da-fA-F]{4}|[pP]\{[^}]*\}|.)|\[\^?\]|[[\]]|\(\?<?[=!]|\{[\d,]+\}/gs;
const MOST_REPEATS = 1000;

/** A JavaScript expression in RE2, the API server's syntax. Calls `fail` with what RE2 lacks. */
export function toRe2({ source, flags }: RegExp, fail: (lacking: string) => never): string {
  if (flags.includes("v")) fail("the v flag");
  let inClass = false;
  const body = source.replace(TOKEN, (token) => {
    if (token.startsWith("\\")) return toEscape(token, fail);
    if (inClass) {
      inClass = !token.endsWith("]");
      return token.replace("[", "\\[");
    }
    if (token === "[^]") return "[\\s\\S]";
    if (token === "[]") fail("an empty character class");
    if (token.startsWith("(")) fail("lookahead or lookbehind");
    if (token.match(/\d+/g)?.some((count) => Number(count) > MOST_REPEATS)) fail(`a repeat above ${MOST_REPEATS}`);
    inClass = token === "[";
    return token;
  });
  const modes = flags.replace(/[^ims]/g, "");
  return modes ? `(?${modes})${body}` : body;
}

function toEscape(token: string, fail: (lacking: string) => never): string {
  if (token === "\\/") return "/";
  if (/^\\u./.test(token)) return `\\x{${token.replace(/^\\u|[{}]/g, "")}}`;
  if (/^\\[pP]\{/.test(token)) {
    const plain = token.replace(/(Script|sc|General_Category|gc)=/, "");
    return /Script=|sc=/.test(token) || /\{[A-Z][a-z]?\}/.test(plain) ? plain : fail(`the class ${token}`);
  }
  if (/^\\[1-9k]/.test(token)) fail("a backreference");
  return /^\\[^bBdDsSwWfnrtvx0\W]/.test(token) && token !== "\\_" ? fail(`the escape ${token}`) : token;
}
