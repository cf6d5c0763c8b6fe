// Keeps a set's sub-resources in step with their templates. It deletes none, as they may hold the only copy of data:
// what cannot follow its template, or is not used any more, is kept and reported.
import { findCondition, isApiError, type KubeObject } from "../../../index.ts";
import { labelOf, setLabels } from "./labels.ts";
import { setAside } from "./ownership.ts";
import { comeBackIn } from "./pass.ts";
import { summarize } from "./status.ts";
import type { Judged, SubResources } from "./sub-resources.ts";
import type { SyncedPass } from "./synced-pass.ts";
import type { Template } from "./template.ts";
import { inWaves } from "./waves.ts";

const CONDITION = "SubResourcesCurrent";
/** What ends a refusal, such as a change to a StorageClass or a quota, is watched by nothing. */
const RETRY_REFUSED_MS = 60_000;
/** Refused edits are tried in every pass, and must not spend the budget of a large set. */
const MOST_REFUSALS = 20;
/** The condition takes the first of these that applies, and its message names only the objects with that reason. */
const REASONS = ["EditRefused", "KeptInDoubt", "KeptUnused"] as const;

interface Finding {
  reason: (typeof REASONS)[number];
  sentence: string;
}

export async function keepUpSubResources(pass: SyncedPass): Promise<void> {
  const findings: Finding[] = [];
  for (const subResources of pass.subResources) {
    await setAsideRivals(pass, subResources);
    if (!pass.spec.paused) findings.push(...(await editInPlace(pass, subResources)));
    findings.push(...survey(pass, subResources));
  }
  report(pass, findings);
}

const isKnownToFit = ({ verdict }: Judged) => verdict === "current" || verdict === "editable";

/** Of two objects that fit one template, the one in use has the data. The other must never take its place. */
function setAsideRivals(pass: SyncedPass, subResources: SubResources): Promise<void> {
  const rivals = pass.live.flatMap((member) => {
    const fitting = subResources.judged(member.id).filter(isKnownToFit);
    const inUse = fitting.filter(({ object }) => subResources.isAttached(member, object));
    return fitting.filter((one) => !inUse.includes(one) && inUse.some(({ template }) => template === one.template));
  });
  return inWaves(pass, rivals, ({ object }) => subResources.edit(object, (copy) => setAside(copy, pass.labels)));
}

/** An object follows once its target is at the updated revision, so a partition holds back edits that cannot be undone. */
async function editInPlace(pass: SyncedPass, subResources: SubResources): Promise<Finding[]> {
  const { inPlace } = subResources.adapter.meaning ?? {};
  if (!inPlace) return [];
  const due = pass.live
    .filter((member) => member.revision === pass.revisions.updated.metadata.name && !member.terminating)
    .flatMap((member) => subResources.judged(member.id).filter(({ object }) => subResources.isAttached(member, object)))
    .filter(isKnownToFit);

  const refusals: Finding[] = [];
  const attempt = async (object: KubeObject, change: (copy: KubeObject) => void) => {
    if (refusals.length >= MOST_REFUSALS) return object;
    try {
      return await subResources.edit(object, change);
    } catch (error) {
      if (!isApiError(error, "Forbidden", "Invalid", "BadRequest")) throw error;
      // The first line says why. The rest is a listing of the difference.
      const sentence = `${nameOf(subResources, object)} is kept as it is: ${error.message.split("\n")[0]}`;
      refusals.push({ reason: "EditRefused", sentence });
      comeBackIn(pass, RETRY_REFUSED_MS);
      return object;
    }
  };

  const editable = due.filter(({ verdict }) => verdict === "editable");
  const edited = new Map<KubeObject, KubeObject | undefined>();
  await inWaves(pass, editable, async ({ object, template }) => {
    if (template) edited.set(object, await attempt(object, (copy) => follow(pass, subResources, template, copy)));
  });
  const requests = due.flatMap(({ object, template }) => {
    const latest = edited.has(object) ? edited.get(object) : object;
    const changes = latest && template ? inPlace.requests(latest, template.text) : [];
    return changes.length > 0 ? { latest, changes } : [];
  });
  await inWaves(pass, requests, async ({ latest, changes }) => {
    for (const change of changes) latest &&= await attempt(latest, (copy) => change.edit(copy));
  });
  return refusals;
}

/** Moves an object from the template that its hash names to the present one. */
function follow({ labels, spec }: SyncedPass, { adapter }: SubResources, to: Template, object: KubeObject): void {
  const from = to.versionWith(labelOf(object, labels.templateHash));
  if (!from) return;
  const reserved = [
    ...Object.keys(spec.selector.matchLabels ?? {}),
    labels.control,
    labels.instanceId,
    labels.templateName,
  ];
  const kept = Object.entries(object.metadata.labels ?? {}).filter(([name]) => reserved.includes(name));
  adapter.meaning?.inPlace?.follow(object, from, to.text);
  setLabels(object, { ...Object.fromEntries(kept), [labels.templateHash]: to.hash });
}

function survey(pass: SyncedPass, subResources: SubResources): Finding[] {
  const { labels, live, pool } = pass;
  const holders = Map.groupBy(live, ({ id }): number | undefined => id);

  const isUnused = (id: number | undefined, judged: Judged) => {
    const members = holders.get(id) ?? [];
    if (members.some((member) => subResources.isAttached(member, judged.object))) return false;
    if (id === undefined) return true;
    if (isKnownToFit(judged)) return false;
    // An ID that is between two targets may yet get the object, if its next target is at an earlier revision.
    return members.length > 0 || (judged.verdict === "outdated" && !pool.get(id));
  };
  const doubtAbout = ({ object, template, verdict }: Judged) => {
    if (!template) return verdict === "unknown" ? `as it lacks the label ${labels.templateName}` : undefined;
    if (verdict === "unknown") {
      return `as no revision shows what it was made from: label it ${labels.templateHash}=${template.hash} or delete it`;
    }
    const lacking = verdict === "current" ? subResources.adapter.meaning?.lacking(object, template.text) : undefined;
    return lacking?.length ? `but differs from its template in ${lacking.join(", ")}` : undefined;
  };

  return subResources.ids().flatMap((id) =>
    subResources.judged(id).flatMap((judged): Finding[] => {
      const what = nameOf(subResources, judged.object);
      if (isUnused(id, judged)) {
        return [
          { reason: "KeptUnused", sentence: `${what} is kept, but unused: delete it if you do not need its data` },
        ];
      }
      const doubt = doubtAbout(judged);
      return doubt ? [{ reason: "KeptInDoubt", sentence: `${what} is kept, ${doubt}` }] : [];
    }),
  );
}

function report({ events, report, storedStatus }: SyncedPass, findings: Finding[]): void {
  const stored = findCondition(storedStatus.conditions, CONDITION);
  const reason = REASONS.find((wanted) => findings.some(({ reason }) => reason === wanted));
  if (!reason) {
    if (stored) report.outcomes.push({ type: CONDITION, status: "True", reason: "Current", message: "" });
    return;
  }
  const message = summarize(findings.filter((finding) => finding.reason === reason).map(({ sentence }) => sentence));
  report.outcomes.push({ type: CONDITION, status: "False", reason, message, steady: reason !== "EditRefused" });
  if (stored?.reason !== reason) events.warning(reason, message);
}

function nameOf({ adapter }: SubResources, { metadata }: KubeObject): string {
  return `${adapter.kind.kind} ${metadata.name}`;
}
