import { deepEqual, parseQuantity } from "../../index.ts";
import { isObject } from "../go/form.ts";

/** What the API server stores for a field of a pod template that is left out, by the field's name. */
const DEFAULTS = new Map<string, unknown>([
  ["apiVersion", "v1"],
  ["creationTimestamp", null],
  ["defaultMode", 0o644],
  ["divisor", "0"],
  ["dnsPolicy", "ClusterFirst"],
  ["restartPolicy", "Always"],
  ["schedulerName", "default-scheduler"],
  ["terminationGracePeriodSeconds", 30],
  ["terminationMessagePath", "/dev/termination-log"],
  ["terminationMessagePolicy", "File"],
  ["priorityClassName", ""],
  ["value", ""],
  ["annotations", {}],
  ["limits", {}],
  ["nodeSelector", {}],
  ["requests", {}],
  ["resources", {}],
  ["securityContext", {}],
]);

/** The API server derives these from the image and from `serviceAccountName`, and a Redkey cannot set them. */
const DERIVED = ["imagePullPolicy", "serviceAccount"];

/** Maps whose keys are the user's own, and so have no defaults. */
const TEXT_MAPS = ["labels", "annotations", "nodeSelector", "matchLabels"];

/**
 * Whether a stored pod template is the wanted one and no more, apart from the API server's defaults and its spelling of
 * quantities. A default that is not listed here makes the answer "no", which leaves the decision to `client.apply`.
 */
export function isSamePod(wanted: unknown, stored: unknown, field = ""): boolean {
  if (Array.isArray(wanted) || Array.isArray(stored)) {
    const [ours = [], theirs = []] = [wanted, stored] as (unknown[] | undefined)[];
    return ours.length === theirs.length && ours.every((item, i) => isSamePod(item, theirs[i]));
  }
  if (!isObject(wanted) || !isObject(stored) || TEXT_MAPS.includes(field)) return deepEqual(wanted, stored);
  return [...new Set([...Object.keys(wanted), ...Object.keys(stored)])].every((name) => {
    if (field === "limits" || field === "requests") {
      const amount = parseQuantity(wanted[name]);
      return amount !== undefined && amount === parseQuantity(stored[name]);
    }
    const fallback = DEFAULTS.get(name);
    return DERIVED.includes(name) || isSamePod(wanted[name] ?? fallback, stored[name] ?? fallback, name);
  });
}
