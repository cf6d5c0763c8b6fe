import type { Command } from "commander";
import { messageOf } from "../../kube/errors.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { Mismatch } from "../../protocol/versions.ts";
import { type AdminClient, adminClient, adminCommand, type CommonFlags, healthz, v1 } from "../admin/client.ts";
import { selectClusters } from "../admin/selection.ts";
import { objectKey } from "../arguments.ts";
import { NO_CLUSTERS } from "../inspect/descriptions.ts";
import {
  type Finding,
  findingLines,
  findingsOf,
  forEachCluster,
  mismatchFinding,
  RBAC_FIX,
  strandedFindings,
  unreadableFinding,
} from "../inspect/findings.ts";
import { show, span, TROUBLE } from "../output.ts";
import { type ClusterSideFlags, checkInstallation } from "./installation.ts";
import { examinePlatform } from "./platform.ts";

/** Signatures fail at five minutes. This leaves time to act. */
const CLOCK_TOLERANCE_MS = 60_000;

export function doctorCommand(): Command {
  return adminCommand("doctor", "check the URL, credentials, clocks, CRDs, RBAC and finalizers, and name each fix")
    .argument("[cluster]", "check only this one")
    .option("--kubeconfig <file>", "also test that cluster's identity and the credential in its Secret")
    .option("--context <name>", "the context to use in that kubeconfig")
    .option("--operator <file>", "with --kubeconfig: check the RBAC, CRDs and webhooks that this source needs")
    .option("--secret <namespace/name>", "the relay's Secret (default: outrigger/outrigger-relay)", objectKey)
    .option("--platform <cluster>", "instead, measure the way to the Worker and its Durable Objects, for that cluster")
    .addHelpText("after", "\nExits with 2 if a check fails. Warnings do not count.")
    .action(async (id: string | undefined, flags: CommonFlags & ClusterSideFlags & { platform?: string }) => {
      if (flags.platform !== undefined && (id !== undefined || flags.kubeconfig !== undefined))
        throw new Error(
          "--platform takes the cluster itself, and no --kubeconfig: outrigger doctor --platform CLUSTER",
        );
      if (flags.kubeconfig !== undefined && id === undefined)
        throw new Error("--kubeconfig needs the id of its cluster");
      if (!flags.kubeconfig && (flags.context || flags.secret || flags.operator))
        throw new Error("--operator, --context and --secret need --kubeconfig");
      const client = adminClient(flags);
      const findings =
        flags.platform === undefined ? await examine(client, id, flags) : await examinePlatform(client, flags.platform);
      const healthy = findings.every(({ level }) => level !== "fail");
      show(flags, { healthy, findings }, () => findingLines(findings));
      if (!healthy) process.exitCode = TROUBLE;
    });
}

async function examine(
  client: AdminClient,
  id: string | undefined,
  installation: ClusterSideFlags,
): Promise<Finding[]> {
  const found: Finding[] = [];
  let check = "url";
  try {
    const { status } = await client.call(healthz.$get, {});
    if (status !== "ok") throw new Error(`${client.url} is not an Outrigger Worker; check --url or OUTRIGGER_URL`);
    found.push({ level: "ok", check, message: `the Worker at ${client.url} is set up` });

    check = "token";
    const askedAt = Date.now();
    const { now } = await client.call(v1.clusters.$get, { query: { limit: 1 } });
    const ahead = skew(now, askedAt, Date.now());
    found.push(
      { level: "ok", check, message: "the Worker accepts it" },
      clockFinding("this machine's", -ahead, "warn"),
    );

    check = "clusters";
    const page = id === undefined ? await selectClusters(client) : undefined;
    const ids = page?.clusters.map((cluster) => cluster.id) ?? [id ?? ""];
    found.push(...(page?.unreadable.map(unreadableFinding) ?? []));
    if (ids.length === 0 && page?.unreadable.length === 0) found.push({ level: "warn", check, message: NO_CLUSTERS });
    const look = async (cluster: string): Promise<Finding[]> => {
      const findings = await examineCluster(client, cluster, ahead, installation).catch((error: unknown): Finding[] => [
        { level: "fail", check: "cluster", message: messageOf(error) },
      ]);
      return findings.map((finding) => ({ cluster, ...finding }));
    };
    found.push(...(await forEachCluster(ids, look)));
  } catch (error) {
    if (error instanceof Mismatch) found.push(mismatchFinding(error));
    else found.push({ level: "fail", check, message: messageOf(error) });
  }
  return found;
}

async function examineCluster(
  client: AdminClient,
  id: string,
  workerAhead: number,
  installation: ClusterSideFlags,
): Promise<Finding[]> {
  const askedAt = Date.now();
  const cluster = await client.call(v1.clusters[":id"].status.$get, { param: { id } });
  const answeredAt = Date.now();
  const { status, relays } = cluster;
  // A key that fails is its controller's affair, which `status` reports.
  const found = findingsOf(cluster).filter(({ check }) => check !== "keys");
  found.push(...(await checkInstallation(client, cluster, installation)), ...(await strandedFindings(client, cluster)));
  if (!status) return found;

  found.push(...(await permissionFindings(client, id)));
  if (relays.length < 2)
    found.push({ level: "warn", check: "standby", message: "no second relay stands by", fix: "run two replicas" });
  const passed = {
    relay: `connected, version ${relays.find(({ active }) => active)?.version}`,
    crds: "every kind is served",
    rbac: "the relay has every permission that the controllers declare",
    finalizers: "none is stranded",
  };
  return [
    ...Object.entries(passed)
      .filter(([name]) => !found.some(({ check }) => check === name))
      .map(([check, message]): Finding => ({ level: "ok", check, message })),
    credentialFinding(cluster),
    clockFinding("the relay's", skew(status.now, askedAt + workerAhead, answeredAt + workerAhead), "fail"),
    ...found,
  ];
}

function credentialFinding({ relays, generation, previous }: ClusterView): Finding {
  if (!previous || relays.every((relay) => relay.generation === generation))
    return { level: "ok", check: "credential", message: "the relays use the newest" };
  return {
    level: "warn",
    check: "credential",
    message: `a relay still uses the old one, which works until ${new Date(previous.until).toISOString()}`,
    fix: "put the new one in the relay's Secret, and allow the kubelet a minute or two",
  };
}

async function permissionFindings(client: AdminClient, id: string): Promise<Finding[]> {
  try {
    const { missing } = await client.call(v1.clusters[":id"].permissions.$get, { param: { id } });
    const places = Map.groupBy(
      missing,
      ({ controller, resource, namespace }) => `${controller} ${resource} ${namespace}`,
    );
    return [...places.values()].flatMap((group): Finding[] => {
      const [first] = group;
      if (!first) return [];
      const where = `${first.resource}${first.namespace ? ` in ${first.namespace}` : ""}`;
      const message = `${first.controller} may not ${group.map(({ verb }) => verb).join(", ")} ${where}`;
      return [{ level: "fail", check: "rbac", message, fix: RBAC_FIX }];
    });
  } catch (error) {
    return [{ level: "fail", check: "rbac", message: messageOf(error) }];
  }
}

/** How far a clock is surely ahead, if it read `time` at some moment between `from` and `to`. */
function skew(time: number, from: number, to: number): number {
  return time > to ? time - to : Math.min(0, time - from);
}

function clockFinding(whose: string, ahead: number, level: Finding["level"]): Finding {
  if (Math.abs(ahead) < CLOCK_TOLERANCE_MS)
    return { level: "ok", check: "clock", message: `${whose} agrees with the Worker's` };
  const message = `${whose} is ${span(Math.abs(ahead))} ${ahead > 0 ? "ahead of" : "behind"} the Worker's`;
  return { level, check: "clock", message, fix: "synchronise it with NTP; at 5 minutes apart, signatures are refused" };
}
