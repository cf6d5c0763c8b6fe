import { isRecord } from "../../kube/object.ts";

/** Source text that `literal` writes as it stands. */
export class Code {
  readonly text: string;
  constructor(text: string) {
    this.text = text;
  }
}

const LONGEST_LINE = 80;

/** A JSON value as TypeScript, on one line if it is short. Fields that are `undefined` are left out. */
export function literal(value: unknown): string {
  if (value instanceof Code) return value.text;
  if (typeof value === "bigint") return `${value}n`;
  if (Array.isArray(value)) return enclose("[", value.map(literal), "]");
  if (!isRecord(value)) return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  const members = fields.map(([name, field]) => `${propertyKey(name)}: ${literal(field)}`);
  return enclose("{", members, "}");
}

export function propertyKey(name: string): string {
  // Written any other way, this key would set the prototype.
  if (name === "__proto__") return '["__proto__"]';
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

export function enclose(open: "[" | "{", members: string[], close: "]" | "}"): string {
  const line = members.join(", ");
  if (line.length > LONGEST_LINE || line.includes("\n")) {
    return `${open}\n${members.map((member) => `${member.replace(/^(?=.)/gm, "  ")},\n`).join("")}${close}`;
  }
  return open === "{" && line ? `{ ${line} }` : open + line + close;
}

/** A comment that editors show on hover, with its line break. Empty if there is no text. */
export function docComment(text = ""): string {
  const lines = text
    .trim()
    .replaceAll("*/", "*\\/")
    .split(/\r\n|[\n\r\u2028\u2029]/)
    .flatMap((line) => line.match(/\s*\S.{0,99}(?=\s|$)|\s*\S+/g) ?? [""])
    .map((line) => line.trimEnd().replace(/^ (?=\S)/, ""));
  if (lines.length === 1) return lines[0] ? `/** ${lines[0]} */\n` : "";
  return `/**\n${lines.map((line) => ` * ${line}`.trimEnd()).join("\n")}\n */\n`;
}
