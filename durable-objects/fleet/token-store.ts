import * as z from "zod";
import { NamedToken } from "../../src/protocol/access.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";
import { noteInUse, noteRevoked } from "./revocations.ts";

export const MAX_TOKENS = 500;
const PREFIX = "token/";

/** `digest` is the SHA-256 of the token's text, which itself is stored nowhere. */
export const StoredToken = NamedToken.extend({ digest: z.string() });
export type StoredToken = z.infer<typeof StoredToken>;

/** The named tokens, in Fleet's storage. One that has expired keeps its name until it is revoked. */
export class TokenStore {
  readonly #rows: SyncKvStorage;

  constructor(rows: SyncKvStorage) {
    this.#rows = rows;
  }

  add(token: StoredToken): "added" | "taken" | "full" {
    if (this.find(token.name)) return "taken";
    if (this.list().length >= MAX_TOKENS) return "full";
    this.#rows.put(PREFIX + token.name, { version: STORAGE_FORMAT, ...token });
    noteInUse(this.#rows, "token", token.name);
    return "added";
  }

  find(name: string): StoredToken | undefined {
    return StoredToken.optional().parse(this.#rows.get(PREFIX + name));
  }

  list(): NamedToken[] {
    return [...this.#rows.list({ prefix: PREFIX })].map(([, row]) => NamedToken.parse(row));
  }

  revoke(name: string): boolean {
    const existed = this.#rows.delete(PREFIX + name);
    if (existed) noteRevoked(this.#rows, "token", name);
    return existed;
  }
}
