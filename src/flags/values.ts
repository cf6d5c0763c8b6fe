import { InvalidArgumentError } from "commander";
import { DNS_LABEL } from "../kube/object.ts";

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** An empty name is an error, or `--namespace "$UNSET"` would lift the limit that it was meant to set. */
export function commaList(value: string, earlier: string[] = []): string[] {
  const names = value.split(",").map((name) => name.trim());
  if (names.includes("")) throw new InvalidArgumentError("It needs a name, or several with commas between them.");
  return [...new Set([...earlier, ...names])];
}

/** `--kubeconfig "$UNSET"` must not come to mean some other cluster. */
export function notEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It cannot be empty.");
  return text;
}

export function checkedNamespace(name: string): string {
  if (DNS_LABEL.test(name)) return name;
  throw new Error(`"${name}" cannot be the name of a namespace: use lower-case letters, digits and hyphens`);
}
