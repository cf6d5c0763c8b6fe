import * as z from "zod";
import { parseJson, stringifyJson } from "../../kube/json.ts";
import { own } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Context, Store } from "../declare/context.ts";

/** What a controller keeps for one object. */
export const Kept = z.object({
  /** The store's value, as JSON. */
  state: z.string().optional(),
  idempotencyKeys: z.record(z.string(), z.string()).optional(),
});
export type Kept = z.infer<typeof Kept>;

export interface StoreOptions {
  schema: z.ZodType | undefined;
  kept: Kept;
  /** Resolves once the value is durable. */
  save(kept: Kept): Promise<void>;
}

export interface KeptAccess extends Pick<Context, "store" | "idempotencyKey"> {
  /** For an extension, which keeps fields of its own beside those of `Kept`. */
  kept: { get(): object; set(change: object): Promise<void> };
}

export function createStore({ schema, kept: initial, save }: StoreOptions): KeptAccess {
  let kept = initial;
  let saving = Promise.resolve();

  /** Changes `kept` at once, so that concurrent changes build on each other. */
  function change(patch: Kept): Promise<void> {
    const next = { ...kept, ...patch };
    const size = JSON.stringify(next).length;
    if (size > LIMITS.storeSize) throw new RangeError(`a key may store ${LIMITS.storeSize} characters, not ${size}`);
    kept = next;
    saving = saving.then(() => save(next));
    return saving;
  }

  function checked(value: unknown, what: string): unknown {
    if (!schema) throw new TypeError("to use the store, give the controller a `store` schema");
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    throw new TypeError(
      `${what} does not fit the \`store\` schema: ${z.prettifyError(parsed.error).replace(/\s+/g, " ")}`,
    );
  }

  const store: Store<unknown> = {
    get: () => (kept.state === undefined ? undefined : checked(parseJson(kept.state), "the stored state")),
    async set(value) {
      const state = value === undefined ? undefined : stringifyJson(value);
      // Check what will be read back: a Date, say, would return as text.
      if (state !== undefined) checked(parseJson(state), "the new state");
      await (state === kept.state ? saving : change({ state }));
    },
  };

  async function idempotencyKey(name: string): ReturnType<Context["idempotencyKey"]> {
    const stored = own(kept.idempotencyKeys, name);
    const key = stored ?? crypto.randomUUID();
    await (stored ? saving : change({ idempotencyKeys: { ...kept.idempotencyKeys, [name]: key } }));
    const forget = async (): Promise<void> => {
      const others = Object.entries(kept.idempotencyKeys ?? {}).filter(([other]) => other !== name);
      await change({ idempotencyKeys: others.length > 0 ? Object.fromEntries(others) : undefined });
    };
    return { key, forget };
  }

  return { store, idempotencyKey, kept: { get: () => kept, set: change } };
}
