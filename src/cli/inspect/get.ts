import { type Command, Option } from "commander";
import pMap from "p-map";
import { repeated } from "../../flags/values.ts";
import { messageOf } from "../../kube/errors.ts";
import type { QueryPage } from "../../protocol/lookups.ts";
import { type AdminClient, adminClient, adminCommand, type CommonFlags, Refusal, v1 } from "../admin/client.ts";
import { clustersOption, type Selecting, selectClusters } from "../admin/selection.ts";
import { positiveInteger } from "../arguments.ts";
import { print, TROUBLE, table } from "../output.ts";

interface GetFlags extends CommonFlags, Selecting {
  cluster?: string;
  namespace: string;
  allNamespaces?: boolean;
  selector?: string;
  where?: string[];
  column?: string[];
  output?: "wide" | "json";
  limit: number;
}

interface ClusterRows extends Pick<QueryPage, "columns" | "rows"> {
  id: string;
}

const AT_ONCE = 64;
/** Rows that have arrived are printed this often, so that a slow cluster holds back no other's. */
const FLUSH_MS = 3000;

export function getCommand(): Command {
  return adminCommand("get", "list objects of any kind in many clusters, through relays that allow queries")
    .argument("<kind>", "as kubectl takes it, such as deployments, deploy or deployments.apps")
    .argument("[name]")
    .addOption(clustersOption())
    .addOption(new Option("--cluster <id>", "only this cluster").conflicts("clusters"))
    .option("-n, --namespace <name>", "the namespace", "default")
    .addOption(new Option("-A, --all-namespaces", "every namespace that the relay may see").conflicts("namespace"))
    .option("-l, --selector <selector>", "the objects' labels, as for kubectl")
    .option("--where <test>", "PATH=VALUE, PATH!=VALUE or PATH~PART, such as spec.containers.image~nginx", repeated)
    .option("--column <path>", "also show the values at a dotted path", repeated)
    .addOption(new Option("-o, --output <format>", "as for kubectl").choices(["wide", "json"]))
    .option("--limit <count>", "the most objects to take from one cluster", positiveInteger, 5000)
    .addHelpText("after", "\nExits with 2 if a cluster refused, was away, or had more objects than --limit.")
    .action(async (kind: string, name: string | undefined, given: GetFlags) => {
      const flags = { ...given, json: given.json || given.output === "json" };
      const client = adminClient(flags);
      const { clusters, unreadable } =
        flags.cluster === undefined
          ? await selectClusters(client, flags)
          : { clusters: [{ id: flags.cluster }], unreadable: [] };
      const failed = [...unreadable];
      const unprinted: ClusterRows[] = [];
      let found = 0;
      const flush = (): void => print(answerTable(unprinted.splice(0), flags));
      const flushing = flags.json ? undefined : setInterval(flush, FLUSH_MS);

      async function askCluster({ id }: { id: string }): Promise<void> {
        try {
          const { answer, complete } = await list(client, id, { kind, name }, flags);
          unprinted.push(answer);
          found += answer.rows.length;
          if (!complete) failed.push({ id, error: `only the first ${flags.limit} are listed; raise --limit` });
        } catch (error) {
          // A malformed query would fail in the same way everywhere.
          if (error instanceof Refusal && error.status === 400) throw error;
          failed.push({ id, error: messageOf(error) });
        }
      }
      await pMap(clusters, askCluster, { concurrency: AT_ONCE }).finally(() => clearInterval(flushing));

      failed.sort(byId);
      if (flags.json) print(jsonLines(unprinted.sort(byId), failed));
      else flush();
      print(
        [...(found === 0 ? ["No object matches."] : []), ...failed.map(({ id, error }) => `${id}: ${error}`)],
        process.stderr,
      );
      if (failed.length > 0) process.exitCode = TROUBLE;
    });
}

async function list(
  client: AdminClient,
  id: string,
  subject: { kind: string; name: string | undefined },
  flags: GetFlags,
): Promise<{ answer: ClusterRows; complete: boolean }> {
  const { selector: labels, where, json } = flags;
  const namespace = flags.allNamespaces ? undefined : flags.namespace;
  const answer: ClusterRows = { id, columns: [], rows: [] };
  let cursor: string | undefined;
  do {
    const page = await client.call(v1.clusters[":id"].query.$get, {
      param: { id },
      query: {
        ...subject,
        namespace,
        labels,
        where,
        paths: shownPaths(flags),
        whole: json ? "true" : undefined,
        cursor,
      },
    });
    if (page.columns.length > 0) answer.columns = page.columns;
    answer.rows.push(...page.rows);
    cursor = page.cursor;
  } while (cursor !== undefined && answer.rows.length <= flags.limit);
  return {
    answer: { ...answer, rows: answer.rows.slice(0, flags.limit) },
    complete: answer.rows.length <= flags.limit,
  };
}

/** What was tested is shown too, since it is what the reader is looking for. */
function shownPaths({ column = [], where = [] }: GetFlags): string[] {
  return [...new Set([...column, ...where.map((test) => test.replace(/(!=|=|~).*/s, ""))])];
}

/** Clusters of different versions can have different columns, so cells are matched by their column's name. */
function answerTable(answers: ClusterRows[], flags: GetFlags): string[] {
  const rows = answers.sort(byId).flatMap(({ id, columns, rows }) => rows.map((row) => ({ id, columns, ...row })));
  if (rows.length === 0) return [];
  const wanted = answers.flatMap(({ columns }) => columns.filter(({ wide }) => !wide || flags.output === "wide"));
  const names = [...new Set(wanted.map(({ name }) => name))];
  const namespaced = rows.some(({ namespace }) => namespace !== undefined);
  return table(
    ["cluster", ...(namespaced ? ["namespace"] : []), ...names, ...shownPaths(flags)].map((title) =>
      title.toUpperCase(),
    ),
    rows.map(({ id, columns, namespace = "", cells, values }) => [
      id,
      ...(namespaced ? [namespace] : []),
      ...names.map((name) => cells[columns.findIndex((column) => column.name === name)] ?? ""),
      ...values.map((value) => value || "<none>"),
    ]),
  );
}

/** The objects are printed as the relays sent them, since parsing them here would round large integers. */
function jsonLines(answers: ClusterRows[], failed: object[]): string[] {
  const items = answers.flatMap(({ id, rows }) =>
    rows.map(({ object }) => `{"cluster":${JSON.stringify(id)},"object":${object}}`),
  );
  return [
    '{"items":[',
    ...items.map((item, i) => (i < items.length - 1 ? `${item},` : item)),
    `],"failed":${JSON.stringify(failed)}}`,
  ];
}

function byId(a: { id: string }, b: { id: string }): number {
  return a.id < b.id ? -1 : 1;
}
