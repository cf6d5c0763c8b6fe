import { InvalidArgumentError } from "commander";

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** An empty name is an error, or `--namespace "$UNSET"` would lift the limit that it was meant to set. */
export function commaList(value: string, earlier: string[] = []): string[] {
  const names = value.split(",").map((name) => name.trim());
  if (names.includes("")) throw new InvalidArgumentError("It needs a name, or several with commas between them.");
  return [...new Set([...earlier, ...names])];
}
