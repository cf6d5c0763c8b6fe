import type { KubeObject } from "../../kube/object.ts";
import type { WebhookContext } from "./webhook.ts";

export type Operation = "CREATE" | "UPDATE" | "DELETE";

/** What an admission handler has to work with. Its members can be destructured. */
export interface AdmissionContext<T = KubeObject> extends WebhookContext {
  readonly operation: Operation;
  /** The stored object, in an update or a delete. */
  readonly old: T | undefined;
  readonly user: { readonly username: string; readonly groups: readonly string[] };
  readonly subresource: string | undefined;
  readonly dryRun: boolean;
  /** Shows the text to whoever made the request, which goes on. */
  warn(message: string): void;
  /** Ends the handler and refuses the request, whatever the `failurePolicy`. */
  deny(message: string): never;
}
