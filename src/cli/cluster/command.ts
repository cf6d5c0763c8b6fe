import { Command, Option } from "commander";
import { repeated } from "../../flags/values.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { LocationHint } from "../../protocol/cluster.ts";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { changeClusters, clustersOption, type Selecting, selectClusters } from "../admin/selection.ts";
import { type ChangeFlags, settingChanges, withChanges } from "../arguments.ts";
import { clusterTable, configurationLines, finalizerTable } from "../inspect/descriptions.ts";
import { joinCommand, leaveCommand } from "../join/command.ts";
import { RELEASE, unenrol } from "../join/enrolment.ts";
import { print, show, TROUBLE } from "../output.ts";
import { applyCommand } from "./apply-fleet.ts";
import { installInstructions, rotationInstructions, withoutLocation } from "./instructions.ts";

interface SetFlags extends CommonFlags, ChangeFlags, Selecting {
  unlabel?: string[];
  unvalue?: string[];
  unset?: string[];
}

interface Issuing extends CommonFlags {
  credentialOnly?: boolean;
}

const credentialOnly = (): Option =>
  new Option("--credential-only", "print nothing but the credential, for a pipe").conflicts("json");

export function clusterCommand(): Command {
  const command = new Command("cluster").description("enrol, configure and remove clusters");
  for (const make of [joinCommand, leaveCommand, applyCommand, add, list, set, rotate, rebind, forget, remove])
    command.addCommand(make());
  return command;
}

function add(): Command {
  return withChanges(adminCommand("add", "enrol a cluster, and print its credential and how to install its relay"))
    .argument("<cluster>", "an id of lower-case letters, digits and dashes")
    .addOption(new Option("--location <hint>", "the region nearest to the cluster").choices(LocationHint.options))
    .addOption(credentialOnly())
    .action(async (id: string, flags: ChangeFlags & Issuing & { location?: ClusterView["locationHint"] }) => {
      const client = adminClient(flags);
      const issued = await client.call(v1.clusters.$post, {
        json: {
          id,
          labels: flags.label,
          values: flags.value,
          settings: settingChanges(flags.set),
          locationHint: flags.location,
        },
      });
      show(flags, issued, () => (flags.credentialOnly ? [issued.credential] : installInstructions(client.url, issued)));
      if (!flags.location) print(withoutLocation(id), process.stderr);
    });
}

function list(): Command {
  return adminCommand("list", "list the clusters and their relays").action(async (flags: CommonFlags) => {
    const page = await selectClusters(adminClient(flags));
    show(flags, page, () => clusterTable(page));
    if (page.unreadable.length > 0) process.exitCode = TROUBLE;
  });
}

function set(): Command {
  return withChanges(adminCommand("set", "change a cluster's labels and values, or override its controllers' settings"))
    .argument("[cluster]")
    .addOption(clustersOption())
    .option("--unlabel <key>", "remove a label", repeated)
    .option("--unvalue <key>", "remove a value", repeated)
    .option("--unset <controller.setting>", "go back to the Worker's setting; controller.* does so for all", repeated)
    .action(async (id: string | undefined, flags: SetFlags) => {
      const labels = { ...removing(flags.unlabel), ...flags.label };
      const values = { ...removing(flags.unvalue), ...flags.value };
      const settings = settingChanges(flags.set, flags.unset);
      if (Object.keys({ ...labels, ...values, ...settings }).length === 0)
        throw new Error("nothing to change: give --label, --unlabel, --value, --unvalue, --set or --unset");
      const client = adminClient(flags);
      async function change(id: string): Promise<ClusterView> {
        const cluster = await client.call(v1.clusters[":id"].$patch, {
          param: { id },
          json: { labels, values, settings },
        });
        const warnings = cluster.retired.map(
          ({ finalizer }) =>
            `Nothing in ${id} releases ${finalizer} now. \`outrigger status ${id}\` shows what holds it.`,
        );
        print(warnings, process.stderr);
        return cluster;
      }
      if ((id === undefined) === (flags.clusters === undefined)) throw new Error("give either a cluster or --clusters");
      if (id === undefined)
        return changeClusters(client, flags, change, (cluster) => [
          cluster.id,
          ...configurationLines(cluster).map((line) => `  ${line}`),
        ]);
      const cluster = await change(id);
      show(flags, cluster, () => configurationLines(cluster));
    });
}

function removing(keys: readonly string[] = []): Record<string, null> {
  return Object.fromEntries(keys.map((key) => [key, null]));
}

function rotate(): Command {
  return adminCommand("rotate", "issue a new credential, while the old one works on for a time")
    .argument("<cluster>")
    .option("--overlap <duration>", "how long the old one still works; 0 revokes it now", "24h")
    .option("--force", "although the last rotation has not reached the relays")
    .addOption(credentialOnly())
    .action(async (id: string, flags: Issuing & { overlap: string; force?: boolean }) => {
      const { overlap, force } = flags;
      const issued = await adminClient(flags).call(v1.clusters[":id"].rotate.$post, {
        param: { id },
        json: { overlap, force },
      });
      show(flags, issued, () => (flags.credentialOnly ? [issued.credential] : rotationInstructions(issued)));
    });
}

function rebind(): Command {
  return adminCommand("rebind", "let a rebuilt or restored cluster take over an id")
    .argument("<cluster>")
    .option("--uid <uid>", "that of its kube-system namespace (default: the first relay to connect decides)")
    .action(async (id: string, flags: CommonFlags & { uid?: string }) => {
      const cluster = await adminClient(flags).call(v1.clusters[":id"].rebind.$post, {
        param: { id },
        json: { uid: flags.uid },
      });
      show(flags, cluster, () => [
        flags.uid
          ? `${id} is now bound to the cluster whose kube-system has the uid ${flags.uid}.`
          : `${id} will be bound to the first cluster that connects, so make sure that the old one's relay is stopped.`,
        "A relay that was refused tries again within five minutes, or at once if you restart it.",
      ]);
    });
}

function forget(): Command {
  return adminCommand("forget", "stop reporting a former controller's finalizers, once another operator owns them")
    .argument("<cluster>")
    .argument("<controller>")
    .action(async (id: string, controller: string, flags: CommonFlags) => {
      const cluster = await adminClient(flags).call(v1.clusters[":id"].forget.$post, {
        param: { id },
        json: { controller },
      });
      show(flags, cluster, () => [`The finalizers of ${controller} in ${id} are no longer reported.`]);
    });
}

function remove(): Command {
  return adminCommand("remove", "shut a cluster out, and free what is stored for it")
    .argument("<cluster>")
    .option("--force", "although objects hold finalizers, or the relay cannot be asked")
    .action(async (id: string, flags: CommonFlags & { force?: true }) => {
      const client = adminClient(flags);
      // This is the last chance to ask what is left behind, but a relay that is gone must not prevent the removal.
      const left = flags.force
        ? await client.call(v1.clusters[":id"].finalizers.$get, { param: { id } }).catch(() => undefined)
        : { finalizers: [] };
      const objection = await unenrol(client, id, flags.force);
      if (objection) {
        const { message, finalizers } = objection;
        show(flags, { id, removed: false, finalizers }, () => (finalizers ? finalizerTable(finalizers) : []));
        throw new Error(`${message}. To remove it anyway, add --force; then ${RELEASE}`);
      }
      show(flags, { id, removed: true, finalizers: left?.finalizers }, () => [
        ...(left?.finalizers.length ? [...finalizerTable(left.finalizers), ""] : []),
        `Removed ${id}. Uninstall its relay${left?.finalizers.length === 0 ? "" : `, and then ${RELEASE}`}.`,
      ]);
    });
}
