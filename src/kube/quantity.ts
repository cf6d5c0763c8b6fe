const QUANTITY = /^([+-]?)(\d{0,64})(?:\.(\d{0,64}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const POWERS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
/** The API server caps a quantity with a binary suffix, and no other. */
const LARGEST_BINARY = (2n ** 63n - 1n) * 10n ** 9n;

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
