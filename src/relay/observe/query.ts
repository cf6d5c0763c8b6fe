import * as z from "zod";
import type { ApiServer } from "../../apiserver/api-server.ts";
import { entryOf } from "../../apiserver/entry.ts";
import { pathOf, refusal } from "../../apiserver/paths.ts";
import { parseJson, stringifyJson } from "../../kube/json.ts";
import { isSecret, type Resource } from "../../kube/kind.ts";
import { type KubeObject, valuesAt } from "../../kube/object.ts";
import { formatSelector, requirementsOf } from "../../kube/selector.ts";
import type { FieldTest, ObjectQuery, QueryPage } from "../../protocol/lookups.ts";
import type { RelayOptions } from "../options.ts";
import { findResource } from "./resource-names.ts";

const TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1";
/** Pages start short, since the objects may be large, and then follow their size. */
const ROWS = { first: 50, most: 500 };
/** Of the API server's answer. A longer one is asked for again with fewer rows. */
const PAGE_SIZE = 4 * 1024 * 1024;
const TIMEOUT_MS = 15_000;

/** Where a list goes on: which of the relay's namespaces, with what page size, from which token. */
const Cursor = z.object({ place: z.int().min(0), limit: z.int().min(1).max(ROWS.most), token: z.string().optional() });
type Cursor = z.infer<typeof Cursor>;

interface Table {
  metadata?: { continue?: string };
  columnDefinitions?: { name: string; priority: number }[];
  rows: { cells: unknown[]; object: KubeObject }[] | null;
}

/** One page of an administrator's list. It only reads, within the relay's own RBAC and namespaces. */
export async function queryObjects(
  api: ApiServer,
  limits: Pick<RelayOptions, "allowQueries" | "namespaces">,
  query: ObjectQuery,
): Promise<QueryPage> {
  if (!limits.allowQueries) throw refusal("it was not started with --allow-queries");
  const resource = await findResource(api, query.kind);
  const namespaces = namespacesFor(resource, query.namespace, limits.namespaces);
  const start = query.cursor === undefined ? { place: 0, limit: ROWS.first } : Cursor.parse(JSON.parse(query.cursor));
  // Past the end, the namespace would be undefined, which means all of them.
  if (start.place >= namespaces.length) throw refusal("the cursor is not from this list");
  const { table, limit } = await readTable(api, resource, namespaces[start.place], query, start);

  const token = table.metadata?.continue || undefined;
  const next: Cursor = { place: start.place + (token ? 0 : 1), limit, token };
  return {
    columns: (table.columnDefinitions ?? []).map(({ name, priority }) => ({ name, wide: priority > 0 })),
    rows: (table.rows ?? []).flatMap(({ cells, object: sent }) => {
      sent.metadata.managedFields = undefined;
      // Tests see only what may leave the cluster, or their answers would give a Secret's data away.
      const { namespace, text } = entryOf(sent, { resource, metadataOnly: isSecret(resource), managers: [] });
      const object = parseJson(text);
      if (!query.where.every((test) => passes(object, test))) return [];
      return {
        namespace,
        cells: cells.map((cell) => (typeof cell === "string" ? cell : cell === null ? "" : stringifyJson(cell))),
        values: query.paths.map((path) => valuesAt(object, path).join(",")),
        object: query.whole ? text : undefined,
      };
    }),
    cursor: next.place < namespaces.length ? JSON.stringify(next) : undefined,
  };
}

function namespacesFor(
  { namespaced }: Resource,
  wanted: string | undefined,
  scope: readonly string[] | undefined,
): readonly (string | undefined)[] {
  if (!namespaced) return [undefined];
  if (wanted === undefined) return scope ?? [undefined];
  if (scope?.includes(wanted) === false) throw refusal(`the namespace ${wanted} is outside its scope`);
  return [wanted];
}

/** Gives a page, and the number of rows to ask for next. */
async function readTable(
  api: ApiServer,
  resource: Resource,
  namespace: string | undefined,
  query: ObjectQuery,
  { limit, token }: Cursor,
): Promise<{ table: Table; limit: number }> {
  const needsObjects = !isSecret(resource) && (query.whole || query.where.length + query.paths.length > 0);
  const { text } = await api.request({
    path: pathOf({ resource, namespace }),
    query: {
      labelSelector: formatSelector(requirementsOf({ matchExpressions: query.labels ?? [] })),
      fieldSelector: query.name && `metadata.name=${query.name.replace(/[\\,=]/g, "\\$&")}`,
      includeObject: needsObjects ? "Object" : "Metadata",
      limit: String(limit),
      continue: token,
    },
    accept: TABLE,
    timeoutMs: TIMEOUT_MS,
  });
  const table = parseJson(text) as Table | null;
  if (table?.rows === undefined) throw new Error(`the answer to a list of ${resource.plural} is not a table`);
  const rows = table.rows?.length || limit;
  const fitting = Math.max(1, Math.min(ROWS.most, Math.floor((PAGE_SIZE * rows) / (2 * text.length))));
  if (text.length <= PAGE_SIZE || limit === 1) return { table, limit: fitting };
  return readTable(api, resource, namespace, query, { place: 0, limit: Math.min(fitting, limit - 1), token });
}

function passes(object: unknown, { path, operator, value }: FieldTest): boolean {
  const values = valuesAt(object, path);
  if (operator === "~") return values.some((one) => one.includes(value));
  return values.includes(value) === (operator === "=");
}
