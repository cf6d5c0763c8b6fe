import { type Command, Option } from "commander";
import { formatKey } from "../../kube/object.ts";
import type { ClusterObjects } from "../../protocol/admin/views.ts";
import { errorOf, formatWaiting, statesOf } from "../../protocol/admin/wording.ts";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { clustersOption, type Selecting, selectFrom } from "../admin/selection.ts";
import { print, show, TROUBLE, table } from "../output.ts";

interface FindFlags extends CommonFlags, Selecting {
  cluster?: string;
  controller?: string;
  failing?: boolean;
  waiting?: boolean;
}

const PAGE = 1000;

export function findCommand(): Command {
  return adminCommand("find", "find the objects that controllers are for, and say which fail or wait")
    .argument("[text]", "part of a namespace/name")
    .addOption(clustersOption())
    .addOption(new Option("--cluster <id>", "only this cluster, and then with no limit").conflicts("clusters"))
    .option("--controller <name>", "only this controller's objects")
    .option("--failing", "only those whose last run failed")
    .addOption(new Option("--waiting", "only those whose Ready or Available condition is false").conflicts("failing"))
    .addHelpText("after", "\nExits with 2 if a cluster could not be searched.")
    .action(async (search: string | undefined, flags: FindFlags) => {
      const client = adminClient(flags);
      const query = {
        search,
        controller: flags.controller,
        show: flags.failing ? "failing" : flags.waiting ? "waiting" : undefined,
      } as const;
      async function searchOne(id: string, offset = 0): Promise<ClusterObjects> {
        const page = await client.call(v1.clusters[":id"].objects.$get, {
          param: { id },
          query: { ...query, offset, count: PAGE },
        });
        if (offset + PAGE >= page.total) return page;
        const rest = await searchOne(id, offset + PAGE);
        return { ...rest, objects: [...page.objects, ...rest.objects] };
      }
      const { clusters, unreadable } =
        flags.cluster === undefined
          ? await selectFrom((page) => client.call(v1.objects.$get, { query: { ...query, ...page, count: 50 } }), flags)
          : { clusters: [await searchOne(flags.cluster)], unreadable: [] };
      show(flags, { clusters, unreadable }, () => objectLines(clusters));
      const missed = [...clusters.flatMap(({ id, unavailable: error }) => (error ? { id, error } : [])), ...unreadable];
      print(
        missed.map(({ id, error }) => `${id}: at most its stored failures are listed: ${error}`),
        process.stderr,
      );
      if (missed.length > 0) process.exitCode = TROUBLE;
    });
}

function objectLines(clusters: ClusterObjects[]): string[] {
  const rows = clusters.flatMap(({ id, objects }) =>
    objects.map((key) => [
      id,
      key.controller,
      formatKey(key),
      statesOf(key).join(","),
      errorOf(key) ?? (key.waiting ? formatWaiting(key.waiting) : ""),
    ]),
  );
  return [
    ...(rows.length > 0 ? table(["CLUSTER", "CONTROLLER", "OBJECT", "STATE", "WHY"], rows) : ["No object matches."]),
    ...clusters
      .filter(({ objects, total }) => total > objects.length)
      .map(({ id, objects, total }) => `${id} has ${total - objects.length} more: use --cluster ${id}`),
  ];
}
