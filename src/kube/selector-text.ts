import { type LabelRequirement, requirementsOf } from "./selector.ts";

const MAX_LENGTH = 4096;
const WORD = "[^\\s!=(),]";
const EXISTENCE = new RegExp(`^(!?)\\s*(${WORD}+)$`);
const EQUALITY = new RegExp(`^(${WORD}+)\\s*(==?|!=)\\s*(${WORD}*)$`);
const MEMBERSHIP = new RegExp(`^(${WORD}+)\\s+(in|notin)\\s*\\(([^()]+)\\)$`);

/**
 * Reads a label selector as kubectl's `-l` takes it, such as `env=prod,ring notin (canary)`. An empty one throws, so
 * that an unset shell variable cannot select everything.
 */
export function parseSelector(text: string): LabelRequirement[] {
  if (text.length > MAX_LENGTH) throw new TypeError(`a label selector may have ${MAX_LENGTH} characters`);
  // A comma between parentheses separates values, not requirements.
  const parts = text.split(/,(?![^()]*\))/);
  return requirementsOf({ matchExpressions: parts.map((part) => parseRequirement(part.trim())) });
}

function parseRequirement(text: string): LabelRequirement {
  const [, not, label] = EXISTENCE.exec(text) ?? [];
  if (label) return { key: label, operator: not ? "DoesNotExist" : "Exists" };
  const [, key, operator, values = ""] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (!key) throw new TypeError(`bad label selector "${text}": write it like env=prod, env!=dev or "env in (a,b)"`);
  return {
    key,
    operator: operator === "!=" || operator === "notin" ? "NotIn" : "In",
    values: values.split(",").map((value) => value.trim()),
  };
}
