import { Command } from "commander";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { show, table } from "../output.ts";

const secrets = v1.clusters[":id"].triggers[":controller"];

export function triggerCommand(): Command {
  return new Command("trigger")
    .description("manage the secrets with which outside systems ask for a reconcile")
    .addCommand(add())
    .addCommand(list())
    .addCommand(revoke());
}

function add(): Command {
  return adminCommand("add", "issue a URL and a secret that can run one controller's objects in one cluster")
    .argument("<cluster>")
    .argument("<controller>")
    .action(async (id: string, controller: string, flags: CommonFlags) => {
      const client = adminClient(flags);
      const { path, ...issued } = await client.call(secrets.$post, { param: { id, controller } });
      const url = client.url + path;
      show(flags, { url, ...issued }, () => [
        `URL:    ${url}`,
        `Secret: ${issued.secret}`,
        "",
        'The secret is shown only now. POST {"namespace": "...", "name": "..."}, signed as Standard Webhooks specifies.',
      ]);
    });
}

function list(): Command {
  return adminCommand("list", "list a cluster's valid trigger secrets, without the secrets themselves")
    .argument("<cluster>")
    .action(async (id: string, flags: CommonFlags) => {
      const { triggers = [] } = await adminClient(flags).call(v1.clusters[":id"].$get, { param: { id } });
      const rows = triggers.map(({ controller, generation }) => [controller, generation]);
      show(flags, { triggers }, () =>
        rows.length > 0 ? table(["CONTROLLER", "GENERATION"], rows) : [`${id} has no trigger secret.`],
      );
    });
}

function revoke(): Command {
  return adminCommand("revoke", "revoke a controller's trigger secrets, at once")
    .argument("<cluster>")
    .argument("<controller>")
    .argument("[generation]", "only this one: the number at the end of its URL")
    .action(async (id: string, controller: string, generation: string | undefined, flags: CommonFlags) => {
      const param = { id, controller, generation };
      const { triggers } = await adminClient(flags).call(secrets[":generation?"].$delete, { param });
      show(flags, { triggers }, () => ["Revoked."]);
    });
}
