// Makes the body of an apply from a manifest and the object that it meets.
import { ApiError } from "../../../kube/errors.ts";
import { isSecret } from "../../../kube/kind.ts";
import type { KubeObject } from "../../../kube/object.ts";
import type { Tailored } from "../../client/apply.ts";
import { appliedFields, hasPath, mergeFieldSets } from "../../client/field-sets.ts";
import type { Body } from "../../client/server-side-apply.ts";
import { amend } from "../../client/session.ts";
import type { LocatedManifest } from "../manifest.ts";
import { describeRef, refTo } from "../manifest.ts";
import { PART_OF } from "../membership.ts";
import type { SetRun } from "../run.ts";
import { seenAs } from "../set-view.ts";
import { HOLDER, planHolding, secretFields } from "./held.ts";
import { ignoredPaths } from "./ignore.ts";
import { leaveAlone } from "./leave.ts";
import { filledByOthers } from "./others.ts";
import { withoutRepeats } from "./repeats.ts";
import { rootOf, withValue } from "./spots.ts";
import { selectorsOnAks, unusableBundles } from "./webhooks.ts";

export async function tailor(
  run: SetRun,
  located: LocatedManifest,
  given: Body,
  live: KubeObject | undefined,
): Promise<Tailored> {
  const { session, options } = run;
  const { kind, manifest } = located;
  const { name: manager, formerly } = session.fieldManager;
  const owned = live ? [manager, ...formerly].map((one) => appliedFields(live, one)).reduce(mergeFieldSets) : {};
  let ignored = ignoredPaths(options.ignore ?? [], refTo(manifest, options.namespace));
  let body = given;
  const root = () => rootOf(body, live, owned);

  for (const path of unusableBundles(root())) body = withValue(body, path, undefined);
  const held: (readonly string[])[] = [];
  let repeatsStored = false;
  if (live) {
    const claims = !hasPath(owned, ["f:metadata", "f:labels", `f:${PART_OF}`]);
    if (isSecret(kind)) {
      const fields = secretFields(root(), appliedFields(live, HOLDER), ignored, claims);
      held.push(...fields.held);
      for (const path of fields.omitted) body = withValue(body, path, undefined);
      ignored = ignored.filter(([first]) => first === "metadata");
    }
    const left = [...ignored, ...(await filledByOthers(run, located, root(), ignored))];
    for (const { path, selector, isStored } of selectorsOnAks(root())) {
      if (isStored) left.push(path);
      else body = withValue(body, path, selector);
    }
    ({ body, repeatsStored } = leaveAlone<Body>(root(), left, claims));
  }
  for (const { path, items, stored } of withoutRepeats(kind, root())) {
    body = withValue(body, path, items.length > 0 ? items : undefined);
    held.push(...stored);
  }
  return { body, repeatsStored, live: live && (await hold(run, located, live, held)) };
}

async function hold(
  { session }: SetRun,
  { kind, ref }: LocatedManifest,
  live: KubeObject,
  paths: readonly (readonly string[])[],
): Promise<KubeObject> {
  const plan = (object: KubeObject) => planHolding(object, session.fieldManager.name, paths);
  if (!plan(live)) return live;
  // A cached object lacks some managers' entries.
  const whole = await session.peek(kind, ref);
  if (whole?.metadata.resourceVersion !== live.metadata.resourceVersion) {
    throw new ApiError({ code: 409, reason: "Conflict", message: `${describeRef(ref)} has changed` });
  }
  return amend(session, seenAs(kind), live, { managedFields: plan(whole) });
}
