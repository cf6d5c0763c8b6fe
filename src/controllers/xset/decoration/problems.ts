// Why a PodDecoration cannot be rolled out. Its controller and its webhook both ask.
import { type LabelSelector, matchesSelector } from "../../../index.ts";
import { parseJson } from "../../../internal.ts";
import { containerProblems } from "../collaset/container-problems.ts";
import { notOneOf } from "../engine/spec.ts";
import { selectorProblem } from "../rules/evaluate.ts";
import type { PodDecoration, Template } from "./kind.ts";
import { withDefaults } from "./version.ts";

/** What a label's name has left after `pd-`. */
export const LONGEST_NAME = 60;

const PATCH_POLICIES = ["Retain", "Overwrite", "MergePatchJson"];
const INJECT_POLICIES = ["BeforePrimaryContainer", "AfterPrimaryContainer"];
const TARGET_POLICIES = ["All", "ByName", "First", "Last"];

type Metadata = NonNullable<Template["metadata"]>[number];

/** Empty if there is nothing wrong. */
export function problemsOf({
  metadata,
  spec,
}: { metadata: { name?: string } } & Pick<PodDecoration, "spec">): string[] {
  const { partition = 0, selector: updated = {} } = spec?.updateStrategy?.rollingUpdate ?? {};
  const template = withDefaults(spec?.template);
  const { containers = [], initContainers = [], primaryContainers = [], metadata: patches = [] } = template;
  const badSelector = selectorProblem("selector", spec?.selector);
  return [
    (metadata.name ?? "").length > LONGEST_NAME &&
      `the name is part of a label, so it may have at most ${LONGEST_NAME} characters`,
    badSelector,
    selectorProblem("rollingUpdate.selector", updated),
    partition < 0 && "the partition must not be negative",
    ...containerProblems([...initContainers, ...containers]),
    ...containers.map(({ injectPolicy = "" }) => notOneOf("injectPolicy", injectPolicy, INJECT_POLICIES)),
    ...primaryContainers.flatMap(({ targetPolicy = "", name }) => [
      notOneOf("targetPolicy", targetPolicy, TARGET_POLICIES),
      targetPolicy === "ByName" && !name && "the targetPolicy ByName needs a name",
    ]),
    ...patches.flatMap(metadataProblems),
    ...(badSelector ? [] : patches.flatMap((patch) => selfDefeating(patch, spec?.selector ?? {}))),
  ].filter((problem) => typeof problem === "string");
}

function metadataProblems({ patchPolicy = "", labels = {}, annotations = {} }: Metadata): (string | false)[] {
  if (patchPolicy !== "MergePatchJson") return [notOneOf("patchPolicy", patchPolicy, PATCH_POLICIES)];
  return [
    Object.keys(labels).length > 0 && "the patchPolicy MergePatchJson is for annotations alone",
    ...Object.entries(annotations).map(([key, text]) => !isJson(text) && `the patch for annotation ${key} is not JSON`),
  ];
}

/** A Pod that its decoration takes out of the selection would be decorated and stripped in turn, without end. */
function selfDefeating({ patchPolicy, labels = {} }: Metadata, selector: LabelSelector): string[] {
  return Object.entries(labels).flatMap(([key, value]) => {
    const onKey = {
      matchLabels: Object.fromEntries(Object.entries(selector.matchLabels ?? {}).filter(([name]) => name === key)),
      matchExpressions: selector.matchExpressions?.filter((expression) => expression.key === key),
    };
    const takesEffect = patchPolicy === "Overwrite" || matchesSelector(onKey, {});
    return takesEffect && !matchesSelector(onKey, { [key]: value })
      ? `the label ${key}=${value} would take a Pod out of the selector`
      : [];
  });
}

function isJson(text: string): boolean {
  try {
    parseJson(text);
    return true;
  } catch {
    return false;
  }
}
