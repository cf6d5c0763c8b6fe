import { Command } from "commander";
import { commaList } from "../../flags/values.ts";
import { timestamp } from "../../kube/object.ts";
import { ACTIONS, type Action } from "../../protocol/access.ts";
import { formatCoverage } from "../../protocol/admin/wording.ts";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { clustersOption, type Selecting, selectorOf } from "../admin/selection.ts";
import { print, show, table } from "../output.ts";

export function tokenCommand(): Command {
  const command = new Command("token").description("give people and programs tokens of their own");
  for (const make of [add, list, revoke]) command.addCommand(make());
  return command;
}

function add(): Command {
  return adminCommand("add", "make a named token, and print it once")
    .argument("<name>", "who holds it, as the audit record will say")
    .option("--allow <actions>", `any of ${ACTIONS.join(", ")}; every token may read`, commaList)
    .addOption(clustersOption())
    .option("--cluster <ids>", "only the clusters with these ids", commaList)
    .option("--for <duration>", "let it expire after this long, such as 12h (default: never)")
    .action(
      async (name: string, flags: CommonFlags & Selecting & { allow?: Action[]; cluster?: string[]; for?: string }) => {
        const issued = await adminClient(flags).call(v1.tokens.$post, {
          json: { name, actions: flags.allow, clusters: selectorOf(flags), ids: flags.cluster, for: flags.for },
        });
        show(flags, issued, () => [issued.token]);
        const summary = `${name} may ${issued.actions.join(", ")} in ${formatCoverage(issued)}.`;
        print([summary, "Its holder sets it as OUTRIGGER_ADMIN_TOKEN. It is not shown again."], process.stderr);
      },
    );
}

function list(): Command {
  return adminCommand("list", "list the named tokens").action(async (flags: CommonFlags) => {
    const listed = await adminClient(flags).call(v1.tokens.$get, {});
    const expiry = (at: number | undefined): string =>
      at === undefined ? "never" : timestamp(at) + (at <= listed.now ? " (expired)" : "");
    const rows = listed.tokens.map((token) => [
      token.name,
      token.actions.join(","),
      formatCoverage(token),
      timestamp(token.createdAt),
      expiry(token.expiresAt),
    ]);
    show(flags, listed, () =>
      rows.length > 0
        ? table(["NAME", "ACTIONS", "CLUSTERS", "CREATED", "EXPIRES"], rows)
        : ["There is no named token. Make one with `outrigger token add`."],
    );
  });
}

function revoke(): Command {
  return adminCommand("revoke", "end a named token and its dashboard sessions, at once")
    .argument("<name>")
    .action(async (name: string, flags: CommonFlags) => {
      const revoked = await adminClient(flags).call(v1.tokens[":name"].$delete, { param: { name } });
      show(flags, revoked, () => [`Revoked ${name}.`]);
    });
}
