import type { OutsideCall, PendingWrite } from "../faults.ts";
import type { FaultKind, Step } from "./scenario.ts";

/** One fault at one point of a scenario. */
export interface Fault {
  id: string;
  description: string;
  kind: FaultKind;
  /** Counted from 0. */
  step: number;
  /** The write that it strikes, as `nameWrite` gives it. */
  write?: string;
  /** The outside call that it strikes, as `nameCall` gives it. With neither, it strikes the step. */
  call?: string;
  /** For a delay at a step: whose watch is late. */
  resource?: string;
}

/** What a step of the clean run led to. */
export interface StepRecord {
  /** The resources that the step itself wrote. */
  edited: Set<string>;
  writes: { name: string; write: PendingWrite }[];
  calls: { name: string }[];
}

/**
 * Names a write so that it can be found in another trial. Keys run in any order and names may be generated, so it
 * goes by the write's sort and by how many of that sort the step has had.
 */
export function nameWrite(write: PendingWrite, earlier: StepRecord["writes"]): string {
  const sort = `${write.controller}:${write.verb}:${[write.resource, write.subresource].filter(Boolean).join("/")}:`;
  return numbered(sort, earlier);
}

/** The same for an outside call. Its URL is no part of the name, since it may hold a generated id or a secret. */
export function nameCall({ controller, method }: OutsideCall, earlier: StepRecord["calls"]): string {
  return numbered(`${controller}:${method}:`, earlier);
}

function numbered(sort: string, earlier: readonly { name: string }[]): string {
  return sort + (earlier.filter(({ name }) => name.startsWith(sort)).length + 1);
}

const AT_A_WRITE: Record<Exclude<FaultKind, "lost-outside-reply">, (write: string) => string> = {
  refused: (write) => `the API server refuses ${write}`,
  stopped: (write) => `the run stops just before ${write}`,
  "cut-off": (write) => `the run is cut off after ${write}`,
  "lost-reply": (write) => `the reply to ${write} is lost`,
  delayed: (write) => `the key runs again before the watch shows ${write}`,
  unseen: (write) => `no watch shows the state left by ${write}`,
  evicted: (write) => `the Durable Object is evicted during ${write}`,
  twin: (write) => `a second instance takes the key while the first awaits ${write}`,
};

export function planFaults(steps: readonly Step[], records: readonly StepRecord[]): Fault[] {
  return records.flatMap(({ edited, writes, calls }, step) => {
    const faults: Fault[] = [];
    const add = (kind: FaultKind, what: string, at: Pick<Fault, "write" | "call" | "resource"> = {}): void => {
      const id = [kind, step + 1, at.write ?? at.call ?? at.resource].filter(Boolean).join(":");
      faults.push({ id, description: `in step ${step + 1}, ${what}`, kind, step, ...at });
    };

    for (const [i, { name, write }] of writes.entries()) {
      const [controller, verb, target, count] = name.split(":");
      const overwritten = writes
        .slice(i + 1)
        .some(({ write: later }) => later.resource === write.resource && later.name === write.name && later.name);
      for (const [kind, describe] of Object.entries(AT_A_WRITE)) {
        if (kind === "unseen" && !overwritten) continue;
        add(kind as FaultKind, describe(`${verb} ${count} of ${target} by ${controller}`), { write: name });
      }
    }
    for (const { name } of calls) {
      const [controller, method, count] = name.split(":");
      add("lost-outside-reply", `the reply to outside ${method} ${count} by ${controller} is lost`, { call: name });
    }
    // With one kind edited there is no other for it to fall behind.
    for (const resource of edited.size > 1 ? edited : [])
      add("delayed", `the watch of ${resource} lags behind the others`, { resource });
    if (step + 1 < steps.length && !steps[step]?.mustBeSeen)
      add("unseen", "nothing is seen until the next step is done");
    if (step > 0) add("evicted", "every Durable Object is first evicted, and module variables are lost");
    return faults;
  });
}

/** A watch serves every namespace, and one process every Durable Object, so these would disturb other trials. */
export function needsWholeEnvironment({ kind, write }: Fault): boolean {
  return kind === "delayed" || kind === "unseen" || (kind === "evicted" && write === undefined);
}
