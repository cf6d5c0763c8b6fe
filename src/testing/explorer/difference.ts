import { stringifyJson } from "../../kube/json.ts";
import { deepEqual, isRecord, own } from "../../kube/object.ts";
import type { State } from "./state.ts";

const MAX_VALUE_LENGTH = 200;

/** One line for each way in which `actual` is not `expected`. */
export function compareStates(expected: State, actual: State): string[] {
  return [...new Set([...expected.keys(), ...actual.keys()])].sort().flatMap((name) => {
    const wanted = [...(expected.get(name) ?? [])];
    const found = actual.get(name) ?? [];
    if (found.length === 0) return `${name}: is missing`;
    if (wanted.length === 0) return `${name}: should not exist`;
    if (found.length !== wanted.length) return `${name}: there are ${found.length}, and should be ${wanted.length}`;
    // Among objects that share a generated name, set the equal ones aside before pairing the rest.
    const unmatched = found.filter((object) => {
      const match = wanted.findIndex((other) => deepEqual(object, other));
      if (match >= 0) wanted.splice(match, 1);
      return match < 0;
    });
    return unmatched.flatMap((object, i) => compare(wanted[i], object, "").map((line) => `${name}: ${line}`));
  });
}

function compare(wanted: unknown, found: unknown, path: string): string[] {
  if (deepEqual(wanted, found)) return [];
  if (Array.isArray(wanted) && Array.isArray(found) && wanted.length === found.length)
    return wanted.flatMap((item, i) => compare(item, found[i], `${path}[${i}]`));
  if (isRecord(wanted) && isRecord(found)) {
    return Object.keys({ ...wanted, ...found }).flatMap((name) =>
      compare(own(wanted, name), own(found, name), path ? `${path}.${name}` : name),
    );
  }
  return [`${path || "it"} is ${show(found)}, and should be ${show(wanted)}`];
}

function show(value: unknown): string {
  const text = value === undefined ? "absent" : stringifyJson(value);
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}
