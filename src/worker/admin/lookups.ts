import { Hono } from "hono";
import * as z from "zod";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { formatKey } from "../../kube/object.ts";
import type { ClusterObjects, ClusterView } from "../../protocol/admin/views.ts";
import { FieldTest, type ObjectSearch } from "../../protocol/lookups.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { type AppEnv, refuse } from "../http.ts";
import { storedFailures } from "./failures.ts";
import { ask, findCluster, tryAsking } from "./hubs.ts";
import { Name, query, SelectorText } from "./input.ts";
import { Paging, pageOfClusters } from "./paging.ts";
import { resolveScope } from "./steering.ts";

const wholeNumber = (most: number, usual: number) => z.coerce.number<number>().int().min(0).max(most).default(usual);
const Text = z.string().max(512);

const Search = z.object({
  controller: Name.optional(),
  search: Text.optional(),
  show: z.enum(["failing", "waiting"]).optional(),
});
const ClusterSearch = Search.extend({ offset: wholeNumber(1e9, 0), count: wholeNumber(1000, 100) });
const FleetSearch = Search.extend({ ...Paging.shape, count: wholeNumber(100, 10) });

const LogQuery = z.object({
  controller: Name.optional(),
  namespace: Name.optional(),
  name: Name.optional(),
  after: Text.optional(),
  tail: wholeNumber(5000, 100),
});

/** A query parameter that may be repeated. */
const repeatable = <T>(item: z.ZodType<T>) =>
  z.preprocess((given: string | string[] | undefined) => [given ?? []].flat(), z.array(item).max(20));
const Path = Text.regex(
  /^[^\s.=!~[\]]+(\.[^\s.=!~[\]]+)*$/,
  "expected a dotted path with no brackets, such as spec.containers.image",
);
const Test = Text.regex(/[=~]/, "expected PATH=VALUE, PATH!=VALUE or PATH~PART")
  .transform((text): unknown => {
    const [, path, operator, value] = /^(.*?)(!=|=|~)(.*)$/s.exec(text) ?? [];
    return { path, operator, value };
  })
  .pipe(FieldTest.extend({ path: Path }));

const KindQuery = z.object({
  kind: Name,
  namespace: Name.optional(),
  name: Name.optional(),
  labels: SelectorText.optional(),
  where: repeatable(Test),
  paths: repeatable(Path),
  whole: z.stringbool().default(false),
  cursor: z.string().max(8192).optional(),
});

/** The routes that look things up through a relay: objects by part of their name, logs, and lists of any kind. */
export function lookupRoutes(registry: Registry) {
  return new Hono<AppEnv>()
    .get("/v1/objects", allow("read", { filtered: true }), query(FleetSearch), async (c) => {
      const { controller, search, show, count, ...paging } = c.req.valid("query");
      if (controller && ![...registry.controllers, ...registry.builtIn].some(({ name }) => name === controller))
        refuse(404, `no controller is named ${controller}`);
      const wanted = { controller, search, show, count, offset: 0 };
      const find = (cluster: ClusterView) => findObjects(c.env, registry, cluster, wanted);
      return c.json(await pageOfClusters(c, registry, { ...paging, most: 100 }, find));
    })

    .get("/v1/clusters/:id/objects", allow("read"), query(ClusterSearch), async (c) => {
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      const wanted = c.req.valid("query");
      const { controller } = resolveScope(c.env, registry, cluster, { controller: wanted.controller });
      return c.json(await findObjects(c.env, registry, cluster, { ...wanted, controller }, 10_000));
    })

    .get("/v1/clusters/:id/logs", allow("read"), query(LogQuery), async (c) => {
      const { after, tail, ...given } = c.req.valid("query");
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      const scope = resolveScope(c.env, registry, cluster, given);
      return c.json(await ask(c.env, cluster, { about: "logs", ...scope, after, tail }));
    })

    .get("/v1/clusters/:id/query", allow("query"), query(KindQuery), async (c) => {
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      return c.json(await ask(c.env, cluster, { about: "query", ...c.req.valid("query") }, 20_000));
    });
}

/** If the relay cannot be asked, its stored failures are all that can be searched. */
async function findObjects(
  env: Bindings,
  registry: Registry,
  cluster: ClusterView,
  wanted: ObjectSearch,
  timeoutMs?: number,
): Promise<ClusterObjects> {
  const { id, labels } = cluster;
  const { report, failure } = await tryAsking(env, cluster, { about: "objects", ...wanted }, timeoutMs);
  if (report) return { id, labels, ...report };
  const { controller, search = "", show, offset, count } = wanted;
  const { troubled } = await storedFailures(env, registry, cluster);
  const found = troubled.filter(
    (key) =>
      show !== "waiting" &&
      (controller ?? key.controller) === key.controller &&
      formatKey(key).toLowerCase().includes(search.toLowerCase()),
  );
  return {
    id,
    labels,
    now: Date.now(),
    total: found.length,
    objects: found.slice(offset, offset + count),
    unavailable: failure,
  };
}
