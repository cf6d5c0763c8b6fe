import type { JSONSchemaProps } from "./api-types.ts";
import { deepEqual, own } from "./object.ts";

type Fail = (problem: string, field?: string) => never;

/** One schema for all the options of a union. A structural schema gives each field a single type, so few unions fit. */
export function mergeOptions(options: JSONSchemaProps[], fail: Fail): JSONSchemaProps {
  const [first] = options;
  if (first && options.every((option) => deepEqual(option, first))) return first;
  if (first && options.every((option) => option.enum && option.type === first.type)) {
    return { type: first.type, enum: [...new Set(options.flatMap((option) => option.enum))] };
  }
  if (first && options.every((option) => option.properties)) return mergeObjects(options, fail);

  const [integer, text] = ["integer", "string"].map((type) => options.find((option) => option.type === type));
  // An enum of one option would restrict the values of the other option too.
  if (integer && text && options.length === 2 && !integer.enum === !text.enum) {
    const { type: _type, format: _format, ...checks } = { ...integer, ...text };
    return {
      anyOf: [{ type: "integer" }, { type: "string" }],
      "x-kubernetes-int-or-string": true,
      ...checks,
      ...(integer.enum && text.enum && { enum: [...integer.enum, ...text.enum] }),
    };
  }
  return fail(
    "a union must be of objects, of literals of one type, or of z.int() and z.string(); " +
      'to have only the Worker check it, add .meta({ "x-kubernetes-preserve-unknown-fields": true })',
  );
}

/** Declares the fields of every option, and says under `anyOf` which of them go together. */
function mergeObjects(options: JSONSchemaProps[], fail: Fail): JSONSchemaProps {
  const names = [...new Set(options.flatMap((option) => Object.keys(option.properties ?? {})))];
  const properties = names.map((name) => {
    const uses = options.flatMap((option) => own(option.properties, name) ?? []);
    const [first = {}] = uses;
    const bare = ({ description: _, enum: values, ...rest }: JSONSchemaProps) => ({ ...rest, enum: !values });
    if (!uses.every((use) => deepEqual(bare(use), bare(first)))) {
      fail("it must have the same schema in every option of the union", name);
    }
    if (first.default !== undefined && uses.length < options.length) {
      fail("its default would also be set in the options of the union that lack the field", name);
    }
    return [name, { ...first, ...(first.enum && { enum: [...new Set(uses.flatMap((use) => use.enum))] }) }] as const;
  });
  const required = names.filter((name) => options.every((option) => option.required?.includes(name)));
  const loose = options.some((option) => option["x-kubernetes-preserve-unknown-fields"]);
  if (options.some((option) => option["x-kubernetes-validations"])) fail("put CEL rules on the union, not its options");
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
    ...(loose && { "x-kubernetes-preserve-unknown-fields": true }),
    anyOf: options.map(({ properties: fields = {}, required: needed }) => {
      const enums = Object.entries(fields).flatMap(([name, field]) =>
        field.enum ? [[name, { enum: field.enum }]] : [],
      );
      return {
        ...(enums.length > 0 && { properties: Object.fromEntries(enums) }),
        ...(needed && { required: needed }),
      };
    }),
  };
}
