export const CHECKS = [
  "lost change",
  "slow recovery",
  "overlapping writers",
  "duplicate child",
  "cluster ahead of its wave",
  "deletion without an order",
  "leaked storage",
  "relay memory growth",
  "relay crash",
  "workerd crash",
] as const;
export type Check = (typeof CHECKS)[number];

/** The broken promises of one run. */
export interface Findings {
  add(check: Check, problem: string): void;
  of(check: Check): string[];
}

export function createFindings(onNew: (check: Check, problem: string) => void): Findings {
  const found = new Map(CHECKS.map((check) => [check, new Set<string>()]));
  return {
    add(check, problem) {
      if (!found.get(check)?.has(problem)) onNew(check, problem);
      found.get(check)?.add(problem);
    },
    of: (check) => [...(found.get(check) ?? [])],
  };
}
