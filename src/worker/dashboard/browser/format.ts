export function formatCount(count: number): string {
  return (count < 10 ? FRACTION : WHOLE).format(count);
}
// Making a formatter is slow, and a page formats thousands of numbers.
const FRACTION = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatSpan(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 90_000) return `${formatCount(ms / 1000)} s`;
  if (ms < 90 * 60_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 48 * 3_600_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} d`;
}

/** `now` is the clock of whoever gave the time, as the browser's may be off. */
export function formatWhen(at: number, now: number): string {
  const span = Math.round(Math.abs(at - now) / 1000) * 1000;
  if (span === 0) return "now";
  return at < now ? `${formatSpan(span)} ago` : `in ${formatSpan(span)}`;
}

export function formatClock(at: number): string {
  return new Date(at).toLocaleTimeString("en", { hourCycle: "h23" });
}

/** In the browser's time zone. Swedish writes dates as ISO 8601 does. */
export function formatDate(at: number): string {
  return new Date(at).toLocaleString("sv");
}

export function sumOf<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((sum, item) => sum + value(item), 0);
}

const NAMES_SHOWN = 20;
const AND = new Intl.ListFormat("en-GB");

export function formatNames(names: readonly string[]): string {
  const more = names.length - NAMES_SHOWN;
  return AND.format(more > 1 ? [...names.slice(0, NAMES_SHOWN), `${formatCount(more)} more`] : names);
}
