import type { RequestOptions } from "node:https";

/** Where an API server is, and how to sign in to it. */
export interface Access {
  server: URL;
  headers: Record<string, string | string[]>;
  tls: Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  proxy: string | undefined;
  /** When a plugin's credential stops working, in milliseconds since 1970. */
  expiresAt?: number | undefined;
}
