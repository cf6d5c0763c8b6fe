import type { Usage } from "./usage.ts";

/** Cloudflare's list prices on the Workers Paid plan in December 2026, in dollars, before its allowances. */
const PRICES = {
  workerRequest: 0.3e-6,
  workerCpuMs: 0.02e-6,
  objectRequest: 0.15e-6,
  gbSecond: 12.5e-6,
  rowWritten: 1e-6,
  logGb: 0.25,
};
const MESSAGES_PER_REQUEST = 20;
const OBJECT_GB = 0.128;

export function priceOf(usage: Usage) {
  const objectRequests = usage.reconcilerRequests + usage.hubCalls + usage.socketMessages / MESSAGES_PER_REQUEST;
  const parts = {
    workerRequests: usage.workerRequests * PRICES.workerRequest,
    objectRequests: objectRequests * PRICES.objectRequest,
    rows: usage.rowsWritten * PRICES.rowWritten,
    awake: ((usage.reconcilerMs + usage.hubMs) / 1000) * OBJECT_GB * PRICES.gbSecond,
  };
  return { ...parts, total: Object.values(parts).reduce((a, b) => a + b) };
}

export const priceOfCpu = (seconds: number): number => seconds * 1000 * PRICES.workerCpuMs;
export const priceOfLogs = (bytes: number): number => (bytes / 1e9) * PRICES.logGb;
export const dollars = (amount: number, digits = 2): string => `$${amount.toFixed(digits)}`;
