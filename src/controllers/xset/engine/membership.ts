// Excluding hands a running target and its sub-resources over to nobody. Including takes them in.
import { controllerOf, type KubeObject, matchesSelector } from "../../../index.ts";
import { handOutIds } from "./hand-out.ts";
import { hasLabel, labelOf, removeLabels, setLabels } from "./labels.ts";
import type { Member } from "./member.ts";
import { adopt, disown, isControlledBy, ownedBy } from "./ownership.ts";
import type { SyncedPass } from "./synced-pass.ts";
import { inWaves } from "./waves.ts";

export interface Moves {
  excluded: Member[];
  included: string[];
}

export async function excludeAndInclude(pass: SyncedPass, listed: Member[]): Promise<Moves> {
  const { events, spec } = pass;
  const labelled = listed.filter((member) => member.labelledToExclude).map(({ name }) => name);
  const out = new Set([...spec.toExclude, ...labelled]);
  const into = new Set(spec.toInclude);
  const both = [...out.intersection(into)];
  if (both.length > 0) events.warning("DupExIncludedTarget", `Asked both to exclude and to include ${both.join(", ")}`);

  const leaving = listed.filter(({ name }) => out.has(name) && !into.has(name));
  for (const member of leaving.filter((m) => m.namedToDelete || m.toReplace || m.hasPairLabel)) {
    member.excludePending = true;
    const origin = listed.find(({ name }) => name === member.originName);
    if (origin) origin.excludePending = true;
  }
  const joining = into.difference(out).difference(new Set(listed.map(({ name }) => name)));
  return {
    excluded: await exclude(
      pass,
      leaving.filter((member) => !member.excludePending),
    ),
    included: await include(pass, [...joining]),
  };
}

/** Asks the API server whether a target was labelled for exclusion, and this pass has not seen that. */
export async function hasUnseenExclusion({ adapter, client, labels, live, set }: SyncedPass): Promise<boolean> {
  const labelled = await client.list(adapter.target, {
    ...ownedBy(set),
    labels: { matchExpressions: [{ key: labels.toExclude, operator: "Exists" }] },
    live: true,
  });
  const names = new Set(labelled.map(({ metadata }) => metadata.name));
  return live.some((member) => names.has(member.name) && !member.labelledToExclude);
}

async function exclude(pass: SyncedPass, members: Member[]): Promise<Member[]> {
  const { client, labels, set } = pass;
  const excluded: Member[] = [];
  await inWaves(pass, members, async (member) => {
    const objects = await withAttached(pass, member.target);
    // A sub-resource is already orphaned if an earlier pass was cut off before it reached the target.
    const isOurs = (o: KubeObject) => isControlledBy(o, set) || (!controllerOf(o) && hasLabel(o, labels.orphaned));
    const cause = refusal(pass, objects, isOurs, "is not controlled by this set");
    if (cause) return refuse(pass, "Exclude", member.name, cause, member.target);
    for (const object of objects) {
      await client.edit(object, (copy) => {
        setLabels(copy, { [labels.orphaned]: "true" });
        disown(copy, set);
      });
    }
    excluded.push(member);
  });
  return excluded;
}

async function include(pass: SyncedPass, names: string[]): Promise<string[]> {
  const { adapter, client, labels, set } = pass;
  const accepted: { name: string; objects: KubeObject[] }[] = [];
  await inWaves(pass, names, async (name) => {
    const target = await client.get(adapter.target, name);
    if (!target) return refuse(pass, "Include", name, "it does not exist");
    const objects = await withAttached(pass, target);
    const isFree = (object: KubeObject) => !controllerOf(object) || isControlledBy(object, set);
    const cause = unfit(pass, target) ?? refusal(pass, objects, isFree, "is controlled by something else");
    if (cause) return refuse(pass, "Include", name, cause, target);
    accepted.push({ name, objects });
  });

  accepted.sort((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
  await inWaves(pass, await handOutIds(pass, accepted), async ([{ objects }, { id }]) => {
    for (const object of objects) {
      await client.edit(object, (copy) => {
        setLabels(copy, { [labels.instanceId]: String(id) });
        removeLabels(copy, labels.orphaned);
        adopt(copy, set);
      });
    }
  });
  return accepted.map(({ name }) => name);
}

/** The sub-resources attached to a target, and then the target: moving it last lets a pass that was cut off resume. */
async function withAttached({ adapter, client }: SyncedPass, target: KubeObject): Promise<KubeObject[]> {
  const reads = adapter.subResources.flatMap((s) => s.attachments(target).map(({ name }) => client.get(s.kind, name)));
  return [...(await Promise.all(reads)).filter((object) => object !== undefined), target];
}

/** Such a target would not be listed once included, so every pass would include it again and do nothing else. */
function unfit({ adapter, spec }: SyncedPass, target: KubeObject): string | undefined {
  if (target.metadata.deletionTimestamp) return "it is terminating";
  if (adapter.isInactive(target)) return "it has finished";
  return matchesSelector(spec.selector, target.metadata.labels) ? undefined : "it does not match the selector";
}

function refusal(
  { labels }: SyncedPass,
  objects: KubeObject[],
  isMovable: (object: KubeObject) => boolean,
  otherwise: string,
): string | undefined {
  for (const object of objects) {
    const what = `${object.kind} ${object.metadata.name}`;
    if (labelOf(object, labels.control) !== "true") return `${what} lacks the label ${labels.control}=true`;
    if (!isMovable(object)) return `${what} ${otherwise}`;
  }
  return undefined;
}

function refuse({ events }: SyncedPass, move: "Exclude" | "Include", name: string, cause: string, target?: KubeObject) {
  const message = `Cannot ${move.toLowerCase()} ${name}: ${cause}`;
  events.warning(`${move}NotAllowed`, message);
  if (target) events.warning("ExcludeIncludeNotAllowed", message, target);
}
