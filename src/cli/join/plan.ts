// What a join is going to do. Nothing here changes the cluster or the Worker.
import { checkedNamespace } from "../../flags/values.ts";
import { deepEqual, formatKey } from "../../kube/object.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { chosenBy } from "../../protocol/groups.ts";
import type { AdminClient } from "../admin/client.ts";
import type { WantedCluster } from "../cluster/fleet-file.ts";
import { declarationsOf, grantsFor } from "../manifests/grants.ts";
import { accountObjects, workloadObjects } from "../manifests/objects.ts";
import { isOpenShift } from "../manifests/openshift.ts";
import { checkComplete, checkSettings, type RelaySettings } from "../manifests/settings.ts";
import { controllersIn, operatorKinds } from "../project/operator-kinds.ts";
import { type Obstacle, planCrds } from "./crds.ts";
import { findEnrolled, findInstalled, type Installed, relaysOf, SETTINGS, settingsOf, valuesOf } from "./installed.ts";
import type { RelayFlags } from "./options.ts";
import { flagChanges, type JoinSettings, mergedSettings, replacedSettings } from "./settings.ts";
import type { Source } from "./source.ts";
import type { Named, TargetCluster } from "./target.ts";

/** What all the joins of one command share. */
export interface Joining {
  admin: AdminClient;
  source: Source;
  reset?: boolean | undefined;
  move?: boolean | undefined;
}

/** What is asked for one cluster. */
export interface JoinRequest extends RelayFlags {
  cluster: WantedCluster;
  /**
   * Present if it comes from a fleet file, which gives the whole of the labels, values, settings and flags. `off` are
   * the flags that it sets to false.
   */
  file?: { off: readonly string[] };
}

export interface Plan extends Partial<Installed> {
  cluster: WantedCluster;
  settings: JoinSettings;
  relay: RelaySettings;
  /** How the address and the settings differ from those of the relay that is installed. */
  changedFlags: string[];
  /** The namespace, the CRDs and the permissions, which come before the credential. */
  groundwork: Named[];
  workload: Named[];
  notes: string[];
  obstacles: Obstacle[];
}

const NO_SOURCE = "no CRDs are installed: run this in the operator's project, or name it with --operator";

export async function planJoin(
  joining: Joining,
  request: JoinRequest,
  target: TargetCluster | undefined,
): Promise<Plan> {
  const { admin, source } = joining;
  const { id } = request.cluster;
  const namespace = checkedNamespace(request.namespace);
  const installed: Partial<Installed> = target
    ? await findInstalled(admin, target, id, namespace)
    : { enrolled: await findEnrolled(admin, id) };
  if (target && !installed.deployment) await checkNoOtherRelay(joining, target, id);
  const { enrolled } = installed;
  const cluster = request.file ? request.cluster : withChanges(enrolled, request.cluster);
  const { settings, changedFlags } = nextSettings(joining, request, installed);
  const openshift = settings.openshift ?? (target && (await isOpenShift(target.api)));
  const relay = { secret: request.secret, ...settings, openshift, namespace, cluster: id, url: admin.url };
  checkSettings(relay);
  checkComplete(relay);

  const { loaded } = source;
  // This relay will serve only the new code. If --controller has an old name, the renamed controller would not run.
  if (loaded && admin.awaitsDeploy())
    chosenBy(declarationsOf(loaded.operator), relay.controller ?? [], "Give --controller again, with today's names");
  const grants = grantsFor(source.declared, relay.controller);
  const configuration = {
    labels: cluster.labels ?? enrolled?.labels ?? {},
    settings: cluster.settings ?? enrolled?.settings ?? {},
  };
  const kinds =
    loaded && !settings.noCrds ? operatorKinds(loaded, controllersIn(loaded, configuration, relay.controller)) : [];
  const crds = await planCrds(kinds, target, namespace);
  const groundwork = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    ...crds.install,
    ...accountObjects(relay, grants),
  ];
  const annotations = { [SETTINGS]: JSON.stringify(settings) };
  const workload = (await workloadObjects(relay)).map((object) =>
    object.kind === "Deployment" ? { ...object, metadata: { ...object.metadata, annotations } } : object,
  );
  const notes = loaded || settings.noCrds ? crds.notes : [NO_SOURCE];
  return {
    ...installed,
    cluster,
    settings,
    relay,
    changedFlags,
    groundwork,
    workload,
    notes,
    obstacles: crds.obstacles,
  };
}

/** A second relay would have none of the first one's limits. Another Worker's may stay, unless it is meant to move. */
async function checkNoOtherRelay({ admin, move }: Joining, target: TargetCluster, id: string): Promise<void> {
  const other = (await relaysOf(target, id)).find((one) => move || valuesOf(one, "--worker-url").includes(admin.url));
  if (!other) return;
  const fix = settingsOf(other)
    ? `Give the flag \`namespace\` as ${other.metadata.namespace}`
    : "Upgrade it with what installed it; in a fleet file, write `relay: false`";
  throw new Error(`${id} has a relay already, the Deployment ${formatKey(other.metadata)}. ${fix}`);
}

/** A command line adds to what the cluster has. */
function withChanges(enrolled: ClusterView | undefined, given: WantedCluster): WantedCluster {
  if (!enrolled) return given;
  const settings = Object.entries(given.settings ?? {}).map(([name, some]) => [
    name,
    { ...enrolled.settings[name], ...some },
  ]);
  return {
    ...given,
    labels: { ...enrolled.labels, ...given.labels },
    values: { ...enrolled.values, ...given.values },
    settings: { ...enrolled.settings, ...Object.fromEntries(settings) },
  };
}

function nextSettings(
  { admin: { url }, reset, move }: Joining,
  { cluster: { id }, given, file }: JoinRequest,
  { deployment, enrolled }: Partial<Installed>,
): Pick<Plan, "settings" | "changedFlags"> {
  if (!deployment) return { settings: mergedSettings({}, given), changedFlags: [] };
  const earlier = settingsOf(deployment);
  const [earlierUrl] = valuesOf(deployment, "--worker-url");
  const moves = earlierUrl !== url;
  // One --reset, meant to drop a flag, must not also take a whole fleet from its Worker or from another installer.
  if (!earlier && (file || !reset)) {
    throw new Error(
      `this relay was not installed by join. To take it over, run \`outrigger cluster join ${id}\` with --reset, and give all of the relay's settings again`,
    );
  }
  if (moves && !move && (file || !reset))
    throw new Error(`this relay connects to ${earlierUrl}. To move it to ${url}, add --move`);
  if (moves && move && !enrolled) {
    const enrol = file ? "cluster apply -f FILE" : `cluster add ${id}`;
    throw new Error(
      `the Worker at ${url} does not know ${id}, so its labels, settings and pauses would be lost. Restore a backup there first, or run \`outrigger ${enrol}\``,
    );
  }
  if (moves && !file && !reset && earlier?.webhookUrl && !given.webhookUrl)
    throw new Error(`the webhooks call ${earlier.webhookUrl}. Give --webhook-url with an address of the new Worker`);

  const next = file
    ? replacedSettings(earlier ?? {}, given, (flag) => reset || file.off.includes(flag))
    : mergedSettings((!reset && earlier) || {}, given);
  // They are stored as text, in which another order would be a change.
  const settings = earlier && deepEqual(next, earlier) ? earlier : next;
  return { settings, changedFlags: flagChanges({ ...earlier, url: earlierUrl }, { ...settings, url }) };
}
