import { containersOf } from "../../../kube/health-pods.ts";
import { resource } from "../../../kube/kind.ts";
import { isRecord, type KubeObject, own, valuesAt } from "../../../kube/object.ts";
import { requirementsOf } from "../../../kube/selector.ts";
import { refOf } from "../../../protocol/query.ts";
import { SecretValues } from "../../../protocol/secret-values.ts";
import { SET } from "../membership.ts";
import { unlessRefused } from "../results.ts";
import type { SetRun } from "../run.ts";
import { isJob, POD, type Task } from "../tasks.ts";

/** More is read than is shown, so that a Secret's value of many lines is recognised by its beginning. */
const READ_LINES = 100;
const SHOWN = { lines: 10, characters: 1000 };

const SECRET = resource("", "v1", "Secret", "secrets", true);

/** A service account's token is in no Secret. */
const TOKEN = /eyJ[\w-]+\.[\w-]+\.[\w-]+/g;
/** A kubelet answers so, and with no error, once the container has been removed. */
const GONE = "unable to retrieve container logs for ";

interface Failure {
  pod: Task;
  container: string;
  previous: boolean;
}

/**
 * The end of the log of a task's newest container that failed, without the values of Secrets. If it cannot be shown,
 * `instead` says why and how to get it.
 */
export async function endOfLog(
  run: SetRun,
  task: Task,
  hooks: readonly object[],
): Promise<{ log?: string | undefined; instead?: string }> {
  const { session, view, set, manifests } = run;
  const { namespace } = task.metadata;
  const labels = requirementsOf(task.spec?.selector);
  const failed = isJob(task)
    ? await unlessRefused(view.glance(POD, { namespace, labels }, newestFailure))
    : newestFailure([task]);
  if (!failed) return {};
  const { pod, container, previous } = failed;
  const { name } = pod.metadata;
  const withheld = (why: string) => ({
    instead: `Its log is not shown, since ${why}. To read it: kubectl logs -n ${namespace} ${name} -c ${container}`,
  });

  // The Pod, and not the template, since admission may have given it more.
  const source = uncheckedSourceOf(pod);
  if (source) return withheld(`it may quote secrets from ${source}`);
  const keys = [...new Set(secretNamesIn(pod.spec))].map((name) => ({ namespace, name }));
  const heads = await Promise.all(keys.map((key) => unlessRefused(session.peek(SECRET, key))));
  const foreign = keys.find((_, index) => own(heads[index]?.metadata.annotations, SET) !== set.fullName);
  if (foreign) return withheld(`it may quote the Secret ${foreign.name}, which was not applied with it`);

  const query = { resource: refOf(POD), namespace, name };
  const log = { container, previous, tailLines: READ_LINES };
  const reply = await unlessRefused(session.transport.call({ op: "read", query, subresource: "log", log, live: true }));
  if (!reply) return withheld("the relay may not or cannot get pods/log");
  const text: string = JSON.parse(reply.body);
  if (text.startsWith(GONE)) return {};
  // The manifests do not have the values that a Pod got: a deletion has no manifests, and a hook can run before the new
  // values are applied. So this is the one place where a set reads a Secret's data, and only what it has put there.
  const used = await Promise.all(keys.map((key) => unlessRefused(view.glance(SECRET, key, ([whole]) => whole))));
  if (used.includes(undefined)) return withheld("the Secrets that it may quote cannot be read");
  const secrets = new SecretValues();
  for (const secret of used) secrets.learn(secret);
  secrets.learnAmong([...manifests, ...hooks]);
  const lines = secrets.redact(text).replace(TOKEN, "[redacted]").trimEnd().split("\n");
  return { log: lines.slice(-SHOWN.lines).join("\n").slice(-SHOWN.characters).toWellFormed() || undefined };
}

/** Where a Pod can get secrets that its spec does not name, and that therefore cannot be redacted. */
function uncheckedSourceOf(pod: Task): string | undefined {
  const has = (path: string): boolean => valuesAt(pod, `spec.volumes.${path}`).length > 0;
  if (has("csi.driver")) return "a CSI volume";
  if (has("hostPath.path")) return "the node's files";
  const [account = "default"] = valuesAt(pod, "spec.serviceAccountName");
  const hasToken = has("projected.sources.serviceAccountToken.path");
  return hasToken && account !== "default" ? `what the service account ${account} may read` : undefined;
}

/** Variables, `envFrom` and every type of volume name a Secret in a field such as `secretKeyRef` or `secret`. */
function secretNamesIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([field, part]) => {
    const name = /^secret/.test(field) && isRecord(part) ? (part.secretName ?? part.name) : undefined;
    return typeof name === "string" && name ? name : secretNamesIn(part);
  });
}

function newestFailure(pods: Task[]): Failure | undefined {
  const age = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? "";
  return pods
    .toSorted((a, b) => age(b).localeCompare(age(a)))
    .flatMap((pod) =>
      containersOf(pod)
        .filter(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode)
        .map(({ name, state }) => ({ pod, container: name, previous: !state?.terminated })),
    )[0];
}
