// A set never disrupts a target without asking first. These functions read and edit the labels by which it asks.
import type { KubeObject } from "../../../index.ts";
import type { Lifecycle } from "./adapter.ts";
import { hasLabel, type LabelNames, labelOf, nanoseconds, removeLabels, setLabels } from "./labels.ts";

/** The four labels of one lifecycle id. */
export function operationLabels(labels: LabelNames, id: string) {
  return {
    operating: `${labels.operating}/${id}`,
    type: `${labels.operationType}/${id}`,
    operate: `${labels.operate}/${id}`,
    undo: `${labels.undo}/${id}`,
  };
}

/** The lifecycle ids under which a target has a label with one of these prefixes. */
export function lifecycleIds(target: KubeObject, ...prefixes: string[]): string[] {
  const names = Object.keys(target.metadata.labels ?? {}).map((name) => name.split("/"));
  return [...new Set(names.flatMap(([prefix = "", id]) => (id && prefixes.includes(prefix) ? id : [])))];
}

export type Operation = ReturnType<typeof operation>;

/** `gate` says that the gate stand-in grants operations, and not some other controller. */
export function operation(labels: LabelNames, lifecycle: Lifecycle, { gate }: { gate: boolean }) {
  const { operating, type, operate, undo } = operationLabels(labels, lifecycle.id);
  const isIn = (target: KubeObject) => hasLabel(target, operating) && labelOf(target, type) === lifecycle.type;

  return {
    isIn,

    /** Whether an operation of another type holds this lifecycle's id. */
    isTaken: (target: KubeObject) => hasLabel(target, operating) && !isIn(target),

    /** Milliseconds until the operation is allowed: 0 if it is, and `Infinity` while it has not been granted. */
    wait(target: KubeObject, delaySeconds: number, now = Date.now()): number {
      const granted = labelOf(target, operate);
      // The gate takes back the grant of a cancelled operation at any moment, and returns the target to service.
      if (!isIn(target) || granted === undefined || hasLabel(target, undo)) return Infinity;
      // With no delay the time is not consulted, as the clock that wrote it may be ahead of this one.
      if (delaySeconds === 0 || !/^\d+$/.test(granted)) return 0;
      const grantedMs = Number((BigInt(granted) + 999_999n) / 1_000_000n);
      return Math.max(0, grantedMs + delaySeconds * 1000 - now);
    },

    begin(target: KubeObject): void {
      if (isIn(target)) return;
      const rival = lifecycleIds(target, labels.operationType).find(
        (id) => id !== lifecycle.id && labelOf(target, operationLabels(labels, id).type) === lifecycle.type,
      );
      if (rival && !lifecycle.shared) {
        throw new Error(`${target.metadata.name} is already in a ${lifecycle.type} operation, begun by ${rival}`);
      }
      // The gate may not have tidied up after the last operation, whose grant must not count for this one.
      if (gate && !hasLabel(target, operating)) removeLabels(target, operate, undo);
      setLabels(target, { [operating]: nanoseconds(), [type]: lifecycle.type });
      lifecycle.onBegin?.(target);
    },

    finish(target: KubeObject): void {
      removeLabels(target, operating);
      lifecycle.onFinish?.(target);
    },

    cancel(target: KubeObject): void {
      if (hasLabel(target, operating)) setLabels(target, { [undo]: labelOf(target, type) ?? lifecycle.type });
    },
  };
}
