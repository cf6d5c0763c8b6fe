import { isHook } from "../../runtime/apply-set/hooks/annotations.ts";
import { identityOf, type ObjectRef, refTo } from "../../runtime/apply-set/manifest.ts";
import { isKept } from "../../runtime/apply-set/membership.ts";
import { conflict, type Refused } from "./host.ts";
import { type ClusterPatch, type Content, render } from "./render.ts";
import { digestOf, findRevision } from "./revisions.ts";
import { FieldDisplay, type ShownFields } from "./shown-fields.ts";
import type { ContentReader, PlacementState } from "./state.ts";
import type { Terms } from "./terms.ts";

export interface ObjectChange extends ObjectRef, ShownFields {
  /** An object that is dropped is deleted (`remove`), or stays in the cluster (`keep`). */
  change: "add" | "change" | "remove" | "keep";
  /** It is run and not kept, so dropping it deletes nothing. */
  hook?: true | undefined;
}

export interface PatchChange extends ShownFields {
  change: "add" | "change" | "remove";
  /** Counted from 1. That of a removed patch is its place in the earlier revision. */
  number: number;
  target: ClusterPatch["target"];
}

/** How two revisions differ as they were given, before any cluster's patches and variables. */
export interface RevisionDiff {
  /** Absent if `to` is compared with nothing. */
  from?: number | undefined;
  to: number;
  objects: ObjectChange[];
  patches: PatchChange[];
  /** The other fields that make a revision. */
  spec: ShownFields;
}

type Policy = Pick<Terms, "prune" | "keep">;

const NO_FIELDS: ShownFields = { fields: [], moreFields: 0 };

/** By default, the current revision against the one before it. 0 stands for nothing, so `to: 0` shows a removal. */
export function diffRevisions(
  name: string,
  { revisions, rollout }: PlacementState,
  asked: { from?: number | undefined; to?: number | undefined },
  read: ContentReader,
): RevisionDiff | Refused {
  const { to = rollout.current, from = to - 1 } = asked;
  const [earlier, later] = [findRevision(revisions, from), findRevision(revisions, to)];
  if (earlier && to === 0) {
    const { prune } = read(digestOf(revisions, rollout.current));
    const objects = objectChanges(read(earlier.digest), undefined, { prune, keep: [] }, new FieldDisplay([]));
    return { from, to, spec: NO_FIELDS, patches: [], objects: objects.filter(({ hook }) => !hook) };
  }
  if (!later || (!earlier && from !== 0)) {
    const known = revisions.map(({ revision }) => revision).join(", ");
    return conflict(`${name} has no revision ${later || to === 0 ? from : to}; its history has ${known}`);
  }
  const [before, after] = [earlier && read(earlier.digest), read(later.digest)];
  const display = new FieldDisplay([before, after]);
  const rest = ({ objects, patches, hooks, ...fields }: Content): object => fields;
  // The few changes to the spec and the patches come first, so that the objects cannot use up their room.
  return {
    from: earlier?.revision,
    to,
    spec: before ? display.between(rest(before), rest(after)) : NO_FIELDS,
    patches: patchChanges(before?.patches ?? [], after.patches, display),
    objects: objectChanges(before, after, { prune: after.prune, keep: [] }, display),
  };
}

/** How a cluster's objects differ between two revisions. Throws `RenderError` if `after` does not work for it. */
export function diffFor(
  cluster: Parameters<typeof render>[1],
  before: Content | undefined,
  after: Content | undefined,
  policy: Policy = { prune: after?.prune, keep: [] },
): ObjectChange[] {
  const rendered = (content: Content | undefined) => content && { ...content, objects: render(content, cluster) };
  const next = rendered(after);
  let last: Content | undefined;
  try {
    last = rendered(before);
  } catch {
    // A revision that does not work for this cluster was never applied there.
  }
  return objectChanges(last, next, policy, new FieldDisplay([last, next]));
}

function objectChanges(
  before: Content | undefined,
  after: Content | undefined,
  { prune, keep }: Policy,
  display: FieldDisplay,
): ObjectChange[] {
  const index = (content: Content | undefined) =>
    keyed(
      (content?.objects ?? []).map((object) => ({
        object,
        ref: refTo(object, content?.namespace),
        hook: (content?.hooks && isHook(object)) || undefined,
      })),
      ({ ref, hook }) => `${identityOf(ref)} ${hook}`,
    );
  const [last, next] = [index(before), index(after)];
  // A member that becomes a hook is let go.
  const hooked = new Set(next.values().flatMap(({ ref, hook }) => (hook ? [identityOf(ref)] : [])));
  return [...new Map([...last, ...next])].flatMap(([key, { object, ref, hook }]): ObjectChange[] => {
    const [from, to] = [last.get(key)?.object, next.get(key)?.object];
    if (from && to) {
      const shown = display.between(from, to);
      return isEmpty(shown) ? [] : [{ ...ref, hook, change: "change", ...shown }];
    }
    const isSpared = keep.includes(identityOf(ref)) || hooked.has(identityOf(ref));
    const stays = !hook && (isKept(object, before?.prune) || isKept(object, prune) || isSpared);
    return [{ ...ref, hook, change: to ? "add" : stays ? "keep" : "remove", ...NO_FIELDS }];
  });
}

/** A patch has no name, so it is known by its target. Patches build on each other, so a new place is a change too. */
function patchChanges(
  before: readonly ClusterPatch[],
  after: readonly ClusterPatch[],
  display: FieldDisplay,
): PatchChange[] {
  const index = (patches: readonly ClusterPatch[]) =>
    keyed(
      patches.map((patch, place) => ({ patch, number: place + 1 })),
      ({ patch: { target } }) => JSON.stringify([target.kind, target.namespace, target.name]),
    );
  const [last, next] = [index(before), index(after)];
  const [lastOrder, nextOrder] = [last, next].map((one) =>
    [...one.keys()].filter((key) => last.has(key) && next.has(key)),
  );
  return [...new Map([...last, ...next])].flatMap(([key, { patch, number }]): PatchChange[] => {
    const { target } = patch;
    const [from, to] = [last.get(key), next.get(key)];
    if (!to) return [{ change: "remove", number, target, ...NO_FIELDS }];
    const moved = lastOrder?.indexOf(key) !== nextOrder?.indexOf(key);
    const shown = display.between(
      { target, ...from?.patch, ...(moved && { number: from?.number }) },
      { ...patch, ...(moved && { number }) },
    );
    return isEmpty(shown) ? [] : [{ change: from ? "change" : "add", number, target, ...shown }];
  });
}

/** Items that share a name, as hooks and patches can, are told apart by their order. */
function keyed<T>(items: readonly T[], nameOf: (item: T) => string): Map<string, T> {
  const counts = new Map<string, number>();
  return new Map(
    items.map((item) => {
      const name = nameOf(item);
      counts.set(name, (counts.get(name) ?? 0) + 1);
      return [`${name} ${counts.get(name)}`, item];
    }),
  );
}

function isEmpty({ fields, moreFields }: ShownFields): boolean {
  return fields.length + moreFields === 0;
}
