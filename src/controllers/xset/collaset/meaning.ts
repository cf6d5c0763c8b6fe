// What a CollaSet's templates mean, whichever way they are spelt, and how upstream hashes them.
import { deepEqual } from "../../../index.ts";
import type { PersistentVolumeClaim, PodTemplateSpec } from "../../../kinds.ts";
import type { GoFormOptions } from "../../go/form.ts";
import type { Bare, TemplateMeaning } from "../engine/adapter.ts";
import { hashOf } from "../engine/hash.ts";
import { claimEdits, lacking } from "./claim-edits.ts";
import { goForm, goJson } from "./go-form.ts";
import type { CollaSet } from "./kind.ts";

type Claim = Bare<PersistentVolumeClaim>;
const CLAIM = "PersistentVolumeClaim";

export interface RevisionData {
  spec: { template: PodTemplateSpec & { $patch: "replace" }; volumeClaimTemplates?: Partial<Claim>[] };
}

/** The templates in upstream's form, so that a revision gets the name and the bytes that upstream would give it. */
export function revisionData({ spec }: CollaSet): RevisionData {
  const claims = spec?.volumeClaimTemplates;
  return {
    spec: {
      template: { ...goForm("PodTemplateSpec", spec?.template), $patch: "replace" },
      volumeClaimTemplates: claims?.length ? claims.map((claim) => goForm(CLAIM, claim)) : undefined,
    },
  };
}

export function sameRevision(a: RevisionData, b: RevisionData): boolean {
  const [ours, theirs] = [a, b].map((data) => claimsIn(data).map((claim) => meaningOfClaim(claim)));
  return samePod(a, b) && deepEqual(ours, theirs);
}

/** An adopted revision can hold anything. */
export function samePod(a: Partial<RevisionData> | undefined, b: Partial<RevisionData> | undefined): boolean {
  const [ours, theirs] = [a, b].map((data) => goForm("PodTemplateSpec", data?.spec?.template, { amounts: true }));
  return deepEqual(ours, theirs);
}

export const claimMeaning: TemplateMeaning<PersistentVolumeClaim> = {
  hash: (template) => hashOf(goJson(CLAIM, goForm(CLAIM, template))),
  // Upstream's webhook strips newer fields from a set, and the first `kubectl apply` after a take-over puts them back.
  // That must not cost the claims, so such fields are not compared.
  same: (a, b) => deepEqual(meaningOfClaim(a, { dropNewerFields: true }), meaningOfClaim(b, { dropNewerFields: true })),
  inRevision: claimsIn,
  lacking,
  inPlace: claimEdits,
};

export function completeClaims(templates: Partial<Claim>[] = []): Claim[] {
  return templates.map((claim) => ({ metadata: {}, spec: {}, ...claim }));
}

function claimsIn(data: unknown): Claim[] {
  const templates = (data as Partial<RevisionData> | undefined)?.spec?.volumeClaimTemplates;
  return Array.isArray(templates) ? completeClaims(templates) : [];
}

/** Only what decides which claim is made. The kind, the status, the order of modes and a stated default do not. */
function meaningOfClaim(template: Claim, options: GoFormOptions = {}): unknown {
  const { metadata, spec } = goForm(CLAIM, template, { ...options, amounts: true });
  const { name, labels, annotations, finalizers } = metadata;
  const accessModes = Array.isArray(spec.accessModes) ? spec.accessModes.toSorted() : spec.accessModes;
  return {
    metadata: { name, labels, annotations, finalizers },
    spec: { ...spec, accessModes, volumeMode: spec.volumeMode ?? "Filesystem" },
  };
}
