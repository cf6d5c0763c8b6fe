import type { Pause } from "../../../protocol/manifest.ts";
import type { Place } from "./types.ts";

export function formatCount(count: number): string {
  return count.toLocaleString("en", { maximumFractionDigits: count < 10 ? 1 : 0 });
}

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

export function objectName({ namespace, name }: Pause): string {
  return namespace ? `${namespace}/${name}` : (name ?? "");
}

export function scopeName(cluster: string, scope: Pause): string {
  return scope.name ? objectName(scope) : (scope.controller ?? `cluster ${cluster}`);
}

export function sumOf<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((sum, item) => sum + value(item), 0);
}

export function linkTo({ cluster, controller, namespace, name }: Place): string {
  const given = Object.entries({ cluster, controller, namespace, name }).filter(([, value]) => value);
  return `#${new URLSearchParams(given as [string, string][])}`;
}

export function placeOf(fragment: string): Place {
  const { cluster, controller, namespace, name } = Object.fromEntries(new URLSearchParams(fragment.slice(1)));
  return cluster && controller && name ? { cluster, controller, namespace, name } : { cluster };
}
