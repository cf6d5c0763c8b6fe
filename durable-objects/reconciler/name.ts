import type { Key } from "../../src/protocol/run.ts";

/** A Reconciler's name is its key, so no row has to hold it. */
export function reconcilerName(cluster: string, { controller, namespace = "", name }: Key): string {
  return `${cluster}/${controller}/${namespace}/${name}`;
}

export function parseReconcilerName(text: string): { cluster: string; key: Key } {
  const [cluster = "", controller = "", namespace, name = ""] = text.split("/");
  return { cluster, key: { controller, namespace: namespace || undefined, name } };
}
