// Templates as kuperator encodes them, which is what it hashes.
import { CORE_TYPES } from "../../go/core-types.ts";
import { goStructs, isObject } from "../../go/form.ts";
import { canonicalJson } from "../engine/hash.ts";

export const { goForm, fieldsOf } = goStructs(CORE_TYPES);

/** A Go form as Go encodes a struct: the fields in their declared order, and only the keys of maps sorted. */
export function goJson(type: string, form: unknown): string {
  const inner = type.replace(/^(\*|\[\])/, "");
  if (Array.isArray(form)) return `[${form.map((item) => goJson(inner, item)).join(",")}]`;
  if (!isObject(form) || !(inner in CORE_TYPES)) return canonicalJson(form);
  const stated = fieldsOf(inner).filter(({ name }) => name in form);
  return `{${stated.map((field) => `"${field.name}":${goJson(field.type, form[field.name])}`).join(",")}}`;
}
