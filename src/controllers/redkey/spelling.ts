// Robin compares a config with the last one by spelling, and takes any difference for an upgrade, which empties an
// ephemeral Redis. So a config must differ from the earlier ones only where it means something else.
import { deepEqual } from "../../index.ts";
import { goStructs, isObject } from "../go/form.ts";
import { CONFIG_TYPES } from "./go-types.ts";

const { goForm } = goStructs(CONFIG_TYPES);

/** Fields that say something even when they are `{}`: a kind of volume, or a selector that matches everything. */
const MEANT_WHEN_EMPTY = new Set([
  "emptyDir",
  "downwardAPI",
  "projected",
  "selector",
  "labelSelector",
  "namespaceSelector",
]);

/** A part of a spec as it is written, and what that means. */
interface Part {
  text: unknown;
  meaning: unknown;
}

/**
 * A config's spec as upstream's operator would write it, except that a value which means the same as in an earlier spec
 * is spelt as it is there. `earlier` is oldest first. All of them count, since Robin may skip some.
 */
export function spelt<T>(spec: T, earlier: readonly unknown[]): T {
  const models = earlier.toReversed().map((text) => ({ text, meaning: meaningOf(text) }));
  return spell({ text: goForm("ConfigSpec", spec), meaning: meaningOf(spec) }, models) as T;
}

function spell(wanted: Part, models: Part[]): unknown {
  const same = models.find(({ meaning }) => deepEqual(meaning, wanted.meaning));
  if (same) return same.text;

  const { text } = wanted;
  if (Array.isArray(text)) {
    return text.map((item, i) => {
      const counterparts = models.flatMap((model) => {
        if (!Array.isArray(model.text)) return [];
        const at = item?.name ? model.text.findIndex((other) => other?.name === item.name) : i;
        return at in model.text ? partOf(model, at) : [];
      });
      return spell(partOf(wanted, i), counterparts);
    });
  }
  if (!isObject(text)) return text;
  const objects = models.filter((model) => isObject(model.text));
  const names = new Set([wanted, ...objects].flatMap((part) => Object.keys(part.text as object)));
  const fields = [...names].map((name) => [
    name,
    spell(
      partOf(wanted, name),
      objects.map((model) => partOf(model, name)),
    ),
  ]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

function partOf({ text, meaning }: Part, key: string | number): Part {
  const at = (value: unknown) => (value && Object.hasOwn(value, key) ? Reflect.get(value as object, key) : undefined);
  return { text: at(text), meaning: at(meaning) };
}

function meaningOf(spec: unknown): unknown {
  return essence(goForm("ConfigSpec", spec, { amounts: true }), "");
}

/** A value without the parts that say nothing. */
function essence(value: unknown, name: string): unknown {
  if (name === "protocol" && value === "TCP") return undefined;
  if (name === "redisConfig" && typeof value === "string") return value.trim() || undefined;
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => essence(item, "") ?? {}) : undefined;
  if (!isObject(value)) return value ?? undefined;
  // The keys of these are the user's own.
  const isMap = /^(labels|annotations|\w+Labels|nodeSelector|selector|volumeAttributes|options)$/.test(name);
  const fields = Object.entries(value)
    .map(([key, field]) => [key, essence(field, isMap ? "" : key)])
    .filter(([, field]) => field !== undefined);
  return fields.length > 0 || MEANT_WHEN_EMPTY.has(name) ? Object.fromEntries(fields) : undefined;
}
