const QUANTITY = /^([+-]?)(\d{0,64})(?:\.(\d{0,64}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const POWERS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
/** The API server caps a quantity with a binary suffix, and no other. */
const LARGEST_BINARY = (2n ** 63n - 1n) * 10n ** 9n;
const PARTS = /^[+-]?0*(\d*)(?:\.(\d*))?(.*)$/;
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const ONE = 10n ** 9n;

/** A Kubernetes quantity in billionths, rounded away from zero as the API server does; `undefined` if it is none. */
export function parseQuantity(quantity: unknown): bigint | undefined {
  if (typeof quantity !== "string" && typeof quantity !== "number" && typeof quantity !== "bigint") return undefined;
  const [, sign, whole = "", fraction = "", binary, decimal = "", exponent] = QUANTITY.exec(String(quantity)) ?? [];
  if (whole + fraction === "") return undefined;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? "KMGTPE".indexOf(binary) + 1 : 0);
  const shift = 9 - fraction.length + (POWERS[decimal] ?? Number(exponent ?? 0));
  const scale = 10n ** BigInt(Math.abs(shift));
  const exact = shift >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const size = binary && exact > LARGEST_BINARY ? LARGEST_BINARY : exact;
  return sign === "-" ? -size : size;
}

/** A quantity as Go writes it back, such as `1Gi` for `1024Mi`; `undefined` if it is none. */
export function formatQuantity(quantity: unknown): string | undefined {
  const text = String(quantity).trim();
  const billionths = typeof quantity === "object" ? undefined : parseQuantity(text);
  if (billionths === undefined) return undefined;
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
