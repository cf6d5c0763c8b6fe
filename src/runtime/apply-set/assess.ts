// The part of an object's health that the object alone does not show.
import { lacksStatus } from "../../kube/health.ts";
import { type Kind, resource, resourceName } from "../../kube/kind.ts";
import { type KubeObject, own } from "../../kube/object.ts";
import { cannotBeProvisioned, explain } from "./explain.ts";
import { groupKindOf } from "./manifest.ts";
import { isCustom, WORKLOADS } from "./order.ts";
import { unlessRefused } from "./results.ts";
import type { SetView } from "./set-view.ts";
import type { AppliedObject, ApplySetOptions } from "./types.ts";

/** How long a new object's controller has to say something about it. Some kinds have none that ever does. */
const FIRST_STATUS_MS = 30_000;
/** How many objects have their Pods and Events looked at, at a time. */
const EXPLAINED = 5;
const CLAIM = "PersistentVolumeClaim";

const STORAGE_CLASS = resource("storage.k8s.io", "v1", "StorageClass", "storageclasses", false);
const CRD = resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", false);

/** The fields that are looked at, whichever kind has them. */
interface Observed extends KubeObject {
  spec?: {
    storageClassName?: string;
    volumeName?: string;
    versions?: { name: string; subresources?: { status?: object } }[];
  };
  status?: { phase?: string };
  volumeBindingMode?: string;
}

type Assessed = AppliedObject & { live: Observed };
type View = Pick<SetView, "kind" | "glance" | "follow">;

/**
 * Corrects the verdicts of `healthOf`, first of all by the caller's own `health`. It reads nothing for an object that has
 * been seen to work.
 */
export async function assess(
  { view, options }: { view: View; options: Pick<ApplySetOptions, "health" | "order"> },
  applied: readonly AppliedObject[],
  now = Date.now(),
): Promise<{ objects: AppliedObject[]; recheckAfterMs: number | undefined }> {
  const rechecks: number[] = [];
  const answers = new Map<string, Promise<boolean | undefined>>();
  /** Whether a cluster-scoped object exists and passes a test, or `undefined` if it cannot be read. */
  function ask(
    kind: Kind,
    name: string,
    test: (object: Observed) => boolean,
    about = "",
  ): Promise<boolean | undefined> {
    const id = `${kind.kind} ${name} ${about}`;
    const answer = answers.get(id) ?? unlessRefused(view.glance(kind, { name }, (found) => found.some(test)));
    answers.set(id, answer);
    return answer;
  }
  const graceLeft = ({ metadata }: KubeObject): number =>
    Date.parse(metadata.creationTimestamp ?? "") + FIRST_STATUS_MS - now;

  async function awaitFirstStatus(object: Assessed): Promise<AppliedObject> {
    const left = graceLeft(object.live);
    const kind = left > 0 && lacksStatus(object.live) && (await view.kind(object));
    if (!kind) return object;
    const hasStatus = ({ spec }: Observed): boolean =>
      spec?.versions?.some(({ name, subresources }) => name === kind.version && subresources?.status) === true;
    if ((await ask(CRD, resourceName(kind), hasStatus, kind.version)) === false) return object;
    rechecks.push(left);
    return { ...object, health: "progressing", message: "its controller has not written its status yet" };
  }

  async function excuseClaim(object: Assessed): Promise<AppliedObject> {
    const { metadata, spec, status } = object.live;
    const has = (name: string): boolean => own(metadata.annotations, `volume.kubernetes.io/${name}`) !== undefined;
    const isUnclaimed = status?.phase === "Pending" && !metadata.deletionTimestamp && !has("selected-node");
    if (!isUnclaimed || !spec?.storageClassName || spec.volumeName || has("storage-provisioner")) return object;
    const waits = await ask(
      STORAGE_CLASS,
      spec.storageClassName,
      (one) => one.volumeBindingMode === "WaitForFirstConsumer",
    );
    const left = graceLeft(object.live);
    // Any other class would have had its provisioner noted on the claim by then.
    const isExcused = waits ?? (left <= 0 && !(await cannotBeProvisioned(view, object.live)));
    if (isExcused) return { ...object, health: "healthy", message: undefined };
    // No watch shows a class that is yet to come.
    rechecks.push(left > 0 ? left : FIRST_STATUS_MS);
    return object;
  }

  const verdicts = applied.map(({ live }) => live && options.health?.(live));
  const judged = await Promise.all(
    applied.map((object, index): AppliedObject | Promise<AppliedObject> => {
      if (verdicts[index]) return { ...object, message: undefined, ...verdicts[index] };
      if (!object.live) return object;
      if (groupKindOf(object) === CLAIM) return excuseClaim(object as Assessed);
      return object.health === "healthy" && isCustom(object) ? awaitFirstStatus(object as Assessed) : object;
    }),
  );
  const unwell = judged
    .filter((object, index) => {
      if (!object.live || ![...WORKLOADS, "Pod", CLAIM].includes(groupKindOf(object))) return false;
      return object.health !== "healthy" || (!verdicts[index] && options.order?.hasCrashed?.(object));
    })
    .sort((a, b) => Number(b.health === "failed") - Number(a.health === "failed"))
    .slice(0, EXPLAINED);
  const objects = await Promise.all(
    judged.map((object) => (unwell.includes(object) ? explain({ view, options }, object as Assessed, now) : object)),
  );
  rechecks.push(...objects.flatMap(({ recheckAfterMs }) => recheckAfterMs ?? []));
  return { objects, recheckAfterMs: rechecks.length > 0 ? Math.min(...rechecks) : undefined };
}
