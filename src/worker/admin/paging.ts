import type { Context } from "hono";
import * as z from "zod";
import { fleetOf } from "../../../durable-objects/bindings.ts";
import { messageOf } from "../../kube/errors.ts";
import { meetsAll } from "../../kube/selector.ts";
import type { ClusterPage, ClusterView } from "../../protocol/admin/views.ts";
import { timingOf } from "../../protocol/timing.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { coversCluster } from "../access/callers.ts";
import { coveredIds } from "../access/coverage.ts";
import type { AppEnv } from "../http.ts";
import { fromHub, viewOf } from "./hubs.ts";
import { SelectorText } from "./input.ts";

export const Paging = z.object({
  after: z.string().optional(),
  limit: z.coerce.number<number>().int().positive().optional(),
  clusters: SelectorText.optional(),
});

/**
 * Looks at up to `most` of the caller's clusters at once, and completes those that the selector matches.
 * The selector goes by the labels in the hubs, so a page can be empty and still have a `next`.
 */
export async function pageOfClusters<T>(
  c: Context<AppEnv>,
  registry: Registry,
  { after, limit: asked, clusters: selector, most }: z.infer<typeof Paging> & { most: number },
  complete: (cluster: ClusterView) => Promise<T>,
): Promise<ClusterPage<T>> {
  const { caller } = c.var;
  const limit = Math.min(asked ?? most, most);
  const among = await coveredIds(c.env, caller);
  const listed = await fleetOf(c.env).list({ after: after || undefined, limit: limit + 1, among });
  const unreadable: ClusterPage["unreadable"] = [];
  const clusters = await Promise.all(
    listed.slice(0, limit).map(async (one): Promise<T[]> => {
      try {
        const view = await fromHub(2 * timingOf(c.env).glance, viewOf(c.env, registry, one));
        return view && coversCluster(caller, view) && meetsAll(selector, view.labels) ? [await complete(view)] : [];
      } catch (error) {
        // Its labels are unknown, so it may be one of those that were asked for.
        unreadable.push({ id: one.id, error: messageOf(error) });
        return [];
      }
    }),
  );
  const next = listed.length > limit ? listed[limit - 1]?.id : undefined;
  const starts = next !== undefined && !after ? await fleetOf(c.env).pageStarts(limit, among) : undefined;
  return { now: Date.now(), clusters: clusters.flat(), unreadable, next, starts };
}
