/** Milliseconds, or a Go duration such as `"500ms"`, `"90s"` or `"1h30m"`. */
export type Duration = number | string;

const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|[uµμ]s|ms|s|m|h)/gy;
/** Go counts nanoseconds in 64 bits. */
const LONGEST = 2 ** 63 / 1e6;

/** A duration in milliseconds. Throws on anything that Go's `time.ParseDuration` refuses. */
export function parseDuration(duration: Duration): number {
  const total = typeof duration === "number" ? duration : sumParts(duration);
  if (Math.abs(total) <= LONGEST) return total;
  throw new TypeError(`invalid duration "${duration}": write it like "500ms", "90s" or "1h30m"`);
}

function sumParts(text: string): number {
  const digits = text.replace(/^[+-]/, "");
  if (digits === "0") return 0;
  const parts = [...digits.matchAll(PART)];
  if (digits === "" || parts.map(([part]) => part).join("") !== digits) return Number.NaN;
  const total = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (MILLISECONDS[unit] ?? 0), 0);
  return text.startsWith("-") ? 0 - total : total;
}
