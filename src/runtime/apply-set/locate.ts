import { ApiError, isApiError } from "../../kube/errors.ts";
import { groupOf } from "../../kube/owner.ts";
import type { LocatedManifest } from "./manifest.ts";
import { groupKindOf, type ObjectManifest, refTo } from "./manifest.ts";
import { DEFINITION } from "./order.ts";
import { attempt } from "./results.ts";
import type { SetRun } from "./run.ts";
import { notServed } from "./set-view.ts";
import type { AppliedObject } from "./types.ts";

/** How long to wait, step by step, for the API server to serve a kind whose CRD has just been applied. */
const ESTABLISHING_MS = [20, 50, 100, 200, 400, 800];

/** Finds out where an object lives, or gives its result if that cannot be known. */
export async function locate(
  { view, settled, set, options }: SetRun,
  manifest: ObjectManifest,
): Promise<LocatedManifest | AppliedObject> {
  const ref = refTo(manifest, options.namespace);
  return attempt(ref, async () => {
    const kind = await view.kind(manifest);
    if (!kind) throw notServed(manifest);
    if (kind.namespaced && !ref.namespace) {
      const message = "it names no namespace, and no default `namespace` is given";
      throw new ApiError({ code: 400, reason: "BadRequest", message });
    }
    const located = { manifest, kind, ref: kind.namespaced ? ref : { ...ref, namespace: undefined } };
    // What cannot be listed must stay out of the record, since nothing could ever show that it is gone.
    if (!settled.has(manifest)) await view.member(kind, located.ref, set);
    return located;
  });
}

/** Looks again for the kinds that the set's own CRDs define. */
export async function locateNewKinds(
  run: SetRun,
  manifests: readonly ObjectManifest[],
  given: (LocatedManifest | AppliedObject)[],
  applied: readonly AppliedObject[],
): Promise<(LocatedManifest | AppliedObject)[]> {
  const definitions = applied.flatMap(({ live }) => (live && groupKindOf(live) === DEFINITION ? live : []));
  const defined = new Set(
    (definitions as { spec?: { group: string; names: { kind: string } } }[]).map(
      ({ spec }) => `${spec?.group} ${spec?.names.kind}`,
    ),
  );
  const isAwaited = (item: LocatedManifest | AppliedObject): boolean =>
    !("ref" in item) && isApiError(item.error, "NotServed") && defined.has(`${groupOf(item.apiVersion)} ${item.kind}`);
  let located = given;
  for (const waitMs of ESTABLISHING_MS) {
    if (!located.some(isAwaited)) break;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    located = await Promise.all(
      located.map((item, index) => (isAwaited(item) ? locate(run, manifests[index] as ObjectManifest) : item)),
    );
  }
  return located;
}
