// The clusters that a fleet file has `join` look after, and the slips in it that show without asking any of them.
import { contextNames } from "../../../apiserver/kubeconfig.ts";
import { messageOf } from "../../../kube/errors.ts";
import { isLabelValue, isQualifiedName, meetsAll } from "../../../kube/selector.ts";
import { parseSelector } from "../../../kube/selector-text.ts";
import type { ClusterView } from "../../../protocol/admin/views.ts";
import { type Selecting, selectorOf } from "../../admin/selection.ts";
import { type ListedCluster, pathIn } from "../../cluster/fleet-file.ts";
import { checkSettings } from "../../manifests/settings.ts";
import { printable, someOf } from "../../output.ts";
import { relayOptions } from "../options.ts";
import type { JoinRequest } from "../plan.ts";
import { relayFlagsIn } from "./relay-flags.ts";

export interface Member extends JoinRequest {
  kubeconfig: string;
  context: string;
}

const PROBLEMS_SHOWN = 20;

/** Throws with every slip, and not only the first. `kubeconfig` is for the clusters for which the file names none. */
export async function membersOf(listed: readonly ListedCluster[], kubeconfig: string | undefined): Promise<Member[]> {
  const options = relayOptions();
  const contexts = new Map<string, Promise<string[]>>();
  const places = new Map<string, string>();

  async function memberOf(entry: ListedCluster): Promise<Member> {
    const { cluster, defaults, folder } = entry;
    const flags = relayFlagsIn(entry, options);
    checkSettings({ namespace: flags.namespace, secret: flags.secret, ...flags.given });
    for (const [key, value] of Object.entries(cluster.labels ?? {}))
      if (!isQualifiedName(key) || !isLabelValue(value)) throw new Error(`${key}=${value} is not a valid label`);

    const named = entry.kubeconfig ?? defaults?.kubeconfig;
    const file = named ? pathIn(folder, named) : kubeconfig;
    if (!file) throw new Error("no kubeconfig: name one, or write `relay: false` if something else installs the relay");
    const reading = contexts.get(file) ?? contextNames(file);
    contexts.set(file, reading);
    const context = chosenContext(entry.context, file, await reading.catch(unusable(file)));

    const place = JSON.stringify([file, context, flags.namespace]);
    if (places.has(place)) throw new Error(`it has the same kubeconfig and context as ${places.get(place)}`);
    places.set(place, cluster.id);
    return { ...flags, cluster, kubeconfig: file, context };
  }

  const members: Member[] = [];
  const slips: { id: string; problem: string }[] = [];
  for (const entry of listed.filter(({ relay }) => relay !== false)) {
    await memberOf(entry).then(
      (member) => members.push(member),
      (error: unknown) => slips.push({ id: entry.cluster.id, problem: messageOf(error) }),
    );
  }
  if (slips.length === 0) return members;
  // A slip in the defaults is every cluster's.
  const lines = [...Map.groupBy(slips, ({ problem }) => problem)].map(
    ([problem, same]) => `  ${someOf(same.map(({ id }) => id))}: ${printable(problem)}`,
  );
  const more = lines.length > PROBLEMS_SHOWN ? [`  and ${lines.length - PROBLEMS_SHOWN} more`] : [];
  throw new Error(
    ["nothing was changed, because of the fleet file:", ...lines.slice(0, PROBLEMS_SHOWN), ...more].join("\n"),
  );
}

function unusable(file: string): (cause: unknown) => never {
  return (cause) => {
    throw new Error(`cannot use the kubeconfig ${file}`, { cause });
  };
}

/** `current-context` never decides, since it is whichever cluster somebody last looked at. */
function chosenContext(wanted: string | undefined, file: string, names: readonly string[]): string {
  const context = wanted ?? (names.length === 1 ? names[0] : undefined);
  if (context !== undefined && names.includes(context)) return context;
  const problem = wanted ? `${file} has no context "${wanted}"` : `name a \`context\` of ${file}`;
  throw new Error(`${problem}; it has ${someOf(names) || "none"}`);
}

/** Goes by the labels that each cluster is about to have. `id` stands for its id, unless it has such a label. */
export function selectMembers(
  members: readonly Member[],
  enrolled: readonly Pick<ClusterView, "id" | "labels">[],
  flags: Selecting,
  unreadable: readonly { id: string; error: string }[] = [],
): Member[] {
  if (members.length === 0) throw new Error("every cluster in the file has `relay: false`, so there is none to join");
  const text = selectorOf(flags);
  const selector = text === undefined ? [] : parseSelector(text);
  // With no labels, it would match a selector such as env!=prod.
  const mayMatch = selector.filter(({ key }) => key === "id");
  const unlabelled = members.flatMap(({ cluster: { id, labels } }) =>
    !labels && meetsAll(mayMatch, { id }) ? id : [],
  );
  const unknown = mayMatch.length < selector.length && unreadable.find(({ id }) => unlabelled.includes(id));
  if (unknown) throw new Error(`cannot read the labels of ${unknown.id}: ${unknown.error}`);
  const known = new Map(enrolled.map(({ id, labels }) => [id, labels]));
  const selected = members.filter(({ cluster: { id, labels } }) =>
    meetsAll(selector, { id, ...(labels ?? known.get(id)) }),
  );
  if (selected.length > 0) return selected;
  throw new Error(`no cluster in the file matches ${text}; select by labels, or as in id=${members[0]?.cluster.id}`);
}
