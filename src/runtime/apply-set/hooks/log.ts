import { resource } from "../../../kube/kind.ts";
import type { KubeObject } from "../../../kube/object.ts";
import { type LabelSelector, requirementsOf } from "../../../kube/selector.ts";
import { refOf } from "../../../protocol/query.ts";
import { SecretValues } from "../../../protocol/secret-values.ts";
import type { ObjectManifest } from "../manifest.ts";
import { unlessRefused } from "../results.ts";
import type { SetRun } from "../run.ts";
import { isJob } from "../tasks.ts";

/** More is read than is shown, so that a Secret's value of many lines is recognised by its beginning. */
const READ_LINES = 100;
const SHOWN = { lines: 10, characters: 1000 };

const POD = resource("", "v1", "Pod", "pods", true);

interface ContainerStatus {
  name: string;
  state?: { terminated?: { exitCode?: number } };
  lastState?: ContainerStatus["state"];
}

interface Task extends KubeObject {
  spec?: { selector?: LabelSelector };
  status?: Partial<Record<"initContainerStatuses" | "containerStatuses", ContainerStatus[]>>;
}

/** The end of the log of a task's newest container that failed, without the values of the Secrets among `objects`. */
export async function endOfLog(
  { session, view }: SetRun,
  task: Task,
  objects: readonly ObjectManifest[],
): Promise<string | undefined> {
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
  const secrets = new SecretValues();
  secrets.learnAmong(objects);
  const lines = secrets.redact(JSON.parse(reply.body)).trimEnd().split("\n");
  return lines.slice(-SHOWN.lines).join("\n").slice(-SHOWN.characters).toWellFormed() || undefined;
}

function newestFailure(pods: Task[]): { pod: string; container: string; previous: boolean } | undefined {
  const age = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? "";
  return pods
    .toSorted((a, b) => age(b).localeCompare(age(a)))
    .flatMap(({ metadata, status }) =>
      [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
        .filter(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode)
        .map(({ name, state }) => ({ pod: metadata.name, container: name, previous: !state?.terminated })),
    )[0];
}
