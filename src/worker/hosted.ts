import type { OperatorFleet } from "../placements/client/types.ts";

/** The parts of an operator that workerd runs. */
export interface Hosted {
  /** The Worker's handler. */
  fetch(request: Request, env: object, ctx?: object): Response | Promise<Response>;
  /** Lets the Worker's own routes, cron and queue handlers place objects and run keys. Pass the handler's `env`. */
  fleet(env: object): OperatorFleet;
  /** Export these from the Worker's entry under these names. */
  readonly durableObjects: Record<
    "Reconciler" | "ClusterHub" | "Fleet" | "Placement",
    new (
      ctx: never,
      env: never,
    ) => object
  >;
}
