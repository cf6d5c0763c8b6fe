import type { ScalarTag } from "yaml";

const INTEGER = /^(?:0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const DECIMAL = /^(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/** Reads a number as Go does. What only begins like one, such as a date or a version, stays text. */
function numberOrText(text: string): unknown {
  const digits = (text.startsWith("._") ? text : text.replaceAll("_", "")).replace(/^[-+]/, "");
  const negative = text.startsWith("-");
  if (INTEGER.test(digits)) {
    const integer = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (negative ? -1n : 1n);
    return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
  }
  // A short commit id such as 12e3456 is too large for a number, and kubectl then takes it for text.
  if (!DECIMAL.test(digits) || !Number.isFinite(Number(digits))) return text;
  return Number(digits) * (negative ? -1 : 1);
}

const LIKE_A_NUMBER = /^[-+.\d][-+.\w]{0,400}$/;

/** The scalars of kubectl and Helm, which follow neither YAML 1.1 nor 1.2 to the letter. The first that fits is used. */
const SCALARS: { tag: string; test?: RegExp; resolve: (text: string) => unknown }[] = [
  { tag: "null", test: /^(?:|~|[nN]ull|NULL)$/, resolve: () => null },
  { tag: "bool", test: /^(?:[tT]rue|TRUE|[yY]|[yY]es|YES|[oO]n|ON)$/, resolve: () => true },
  { tag: "bool", test: /^(?:[fF]alse|FALSE|[nN]|[nN]o|NO|[oO]ff|OFF)$/, resolve: () => false },
  // JSON has none of these, so they need not be told apart.
  { tag: "float", test: /^(?:[-+]?\.(?:[iI]nf|INF)|\.(?:nan|NaN|NAN))$/, resolve: () => Number.NaN },
  { tag: "int", test: LIKE_A_NUMBER, resolve: numberOrText },
  { tag: "float", test: LIKE_A_NUMBER, resolve: numberOrText },
  { tag: "binary", resolve: (text) => Buffer.from(text, "base64").toString() },
];

export const KUBECTL_SCALARS = SCALARS.map(
  (scalar): ScalarTag => ({ ...scalar, tag: `tag:yaml.org,2002:${scalar.tag}`, default: true }),
);

/** What a scalar stands for that has no quotes and no tag. */
export function valueOfPlainScalar(text: string): unknown {
  const scalar = SCALARS.find(({ test }) => test?.test(text));
  return scalar ? scalar.resolve(text) : text;
}
