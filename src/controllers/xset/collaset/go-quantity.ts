import { parseQuantity } from "../../../index.ts";

const PARTS = /^[+-]?0*(\d*)(?:\.(\d*))?(.*)$/;
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const ONE = 10n ** 9n;

/** A quantity as Go writes it back, such as `1Gi` for `1024Mi`. What is no quantity is returned as it is. */
export function goQuantity(value: unknown): unknown {
  const text = String(value).trim();
  const billionths = typeof value === "object" ? undefined : parseQuantity(text);
  if (billionths === undefined) return value;
  if (billionths === 0n) return "0";

  const [, whole, fraction = "", suffix = ""] = PARTS.exec(text) ?? [];
  const digits = (whole || "0") + fraction;
  const binaryPower = suffix ? BINARY.indexOf(suffix) : -1;
  const exponent = /^[eE]./.test(suffix) && binaryPower < 0 ? Number(suffix.slice(1)) : undefined;

  // Go keeps the text of a short quantity that looks canonical to it, even one such as `1.500` or `+1`.
  if (binaryPower > 0) {
    if (!fraction && digits.length <= 14 - 3 * binaryPower && BigInt(digits) % 8n !== 0n) return text;
  } else {
    const scale = (exponent ?? 3 * DECIMAL.indexOf(suffix) - 9) - fraction.length;
    if (digits.length <= 18 && scale >= -9 && scale % 3 === 0 && !/^0|000$/.test(digits)) return text;
  }

  const size = billionths < 0n ? -billionths : billionths;
  if (binaryPower > 0 && size % ONE === 0n && size >= 1024n * ONE) {
    const [number, power] = factorOut(billionths / ONE, 1024n);
    return `${number}${BINARY[power]}`;
  }
  const [number, power] = factorOut(billionths, 1000n);
  if (exponent === undefined) return `${number}${DECIMAL[power] ?? ""}`;
  return power === 3 ? `${number}` : `${number}e${3 * power - 9}`;
}

function factorOut(number: bigint, base: bigint, power = 0): [number: bigint, power: number] {
  return number % base === 0n ? factorOut(number / base, base, power + 1) : [number, power];
}
