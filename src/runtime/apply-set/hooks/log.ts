import { containersOf } from "../../../kube/health.ts";
import { resource } from "../../../kube/kind.ts";
import { isRecord, type KubeObject, own } from "../../../kube/object.ts";
import { requirementsOf } from "../../../kube/selector.ts";
import { refOf } from "../../../protocol/query.ts";
import { SecretValues } from "../../../protocol/secret-values.ts";
import { SET } from "../membership.ts";
import { ifReadable, unlessRefused } from "../results.ts";
import type { SetRun } from "../run.ts";
import { isJob, POD, type Task } from "../tasks.ts";

/** More is read than is shown, so that a Secret's value of many lines is recognised by its beginning. */
const READ_LINES = 100;
const SHOWN = { lines: 10, characters: 1000 };

const SECRET = resource("", "v1", "Secret", "secrets", true);

/** The end of the log of a task's newest container that failed, without the values of Secrets that sets have applied. */
export async function endOfLog(run: SetRun, task: Task, hooks: readonly object[]): Promise<string | undefined> {
  const { session, view, manifests } = run;
  const { namespace } = task.metadata;
  const labels = requirementsOf(task.spec?.selector);
  const failed = isJob(task)
    ? await unlessRefused(view.glance(POD, { namespace, labels }, newestFailure))
    : newestFailure([task]);
  if (!failed) return undefined;
  const query = { resource: refOf(POD), namespace, name: failed.pod };
  const log = { container: failed.container, previous: failed.previous, tailLines: READ_LINES };
  const reply = await unlessRefused(session.transport.call({ op: "read", query, subresource: "log", log, live: true }));
  if (!reply) return undefined;
  const used = await unlessRefused(appliedSecretsOf(run, task));
  if (!used) return undefined;
  const secrets = new SecretValues();
  for (const secret of used.flat()) secrets.learn(secret);
  secrets.learnAmong([...manifests, ...hooks]);
  const lines = secrets.redact(JSON.parse(reply.body)).trimEnd().split("\n");
  return lines.slice(-SHOWN.lines).join("\n").slice(-SHOWN.characters).toWellFormed() || undefined;
}

/**
 * The manifests do not have the values that a Pod got: a deletion has no manifests, and a hook can run before the new
 * values are applied. So this is the one place where a set reads a Secret's data, and only if a set has put it there.
 */
function appliedSecretsOf({ session, view }: SetRun, { metadata, spec }: Task): Promise<KubeObject[][]> {
  const read = async (name: string): Promise<KubeObject[]> => {
    const key = { namespace: metadata.namespace, name };
    // A relay cannot have applied what it may not read.
    const found = await ifReadable(session.peek(SECRET, key));
    return own(found?.metadata.annotations, SET) === undefined ? [] : view.glance(SECRET, key, (whole) => whole);
  };
  return Promise.all([...new Set(secretNamesIn(spec))].map(read));
}

/** Variables, `envFrom` and every type of volume name a Secret in a field such as `secretKeyRef` or `secret`. */
function secretNamesIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([field, part]) => {
    const name = /^secret/.test(field) && isRecord(part) ? (part.secretName ?? part.name) : undefined;
    return typeof name === "string" && name ? name : secretNamesIn(part);
  });
}

function newestFailure(pods: Task[]): { pod: string; container: string; previous: boolean } | undefined {
  const age = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? "";
  return pods
    .toSorted((a, b) => age(b).localeCompare(age(a)))
    .flatMap((pod) =>
      containersOf(pod)
        .filter(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode)
        .map(({ name, state }) => ({ pod: pod.metadata.name, container: name, previous: !state?.terminated })),
    )[0];
}
