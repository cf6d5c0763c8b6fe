import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Kind } from "../../kube/kind.ts";
import { isRecord } from "../../kube/object.ts";
import type { Operator } from "../../worker/operator.ts";
import { loadModules } from "../load-module.ts";

/** The kinds made by `defineKind` that an operator's controllers declare, or that its bundle exports. */
export async function kindsOfOperator(script: string): Promise<Kind[]> {
  const exports = await exportsOf(script);
  // A Worker with handlers of its own may wrap the operator, and export it by name.
  const operator = Object.values(exports).find((value) => isRecord(value) && Array.isArray(value.controllers));
  if (!operator) throw new Error("the Worker exports no operator: export what createOperator returns");
  const declared = (operator as Operator).controllers.flatMap(({ sources, options }) => [
    ...sources.map(({ watched }) => watched),
    ...(options.rbac ?? []).flatMap((rule) => ("kind" in rule ? [rule.kind] : [])),
  ]);
  const custom = [...declared, ...Object.values(exports)].filter(
    (value): value is Kind => isRecord(value) && typeof value.plural === "string" && isRecord(value.fields),
  );
  return [...new Map(custom.map((kind) => [`${kind.apiVersion}/${kind.plural}`, kind])).values()];
}

async function exportsOf(script: string): Promise<Record<string, unknown>> {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-"));
  try {
    const file = join(directory, "worker.mjs");
    await writeFile(file, script);
    return (await loadModules([file]))[0] ?? {};
  } catch (error) {
    throw (error as Error).cause ?? error;
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
