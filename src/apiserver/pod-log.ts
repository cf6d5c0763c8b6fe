import type { LogQuery } from "../protocol/calls.ts";
import type { ApiServer } from "./api-server.ts";
import { type Address, pathOf, refusal } from "./paths.ts";

const DEFAULT_LINES = 1000;
const MAX_BYTES = 1024 * 1024;

/** Reads the end of a log, once. The relay sets the bound itself and never follows, whatever the Worker asks. */
export async function readPodLog(api: ApiServer, pod: Address, wanted: LogQuery): Promise<string> {
  const { resource, name } = pod;
  if (resource.group !== "" || resource.plural !== "pods" || name === undefined) throw refusal("only a Pod has a log");
  const { container, previous, tailLines = DEFAULT_LINES, sinceSeconds } = wanted;
  const { text } = await api.request({
    path: `${pathOf(pod)}/log`,
    accept: "application/json, */*",
    query: {
      container,
      previous: previous?.toString(),
      tailLines: String(tailLines),
      sinceSeconds: sinceSeconds?.toString(),
      limitBytes: String(MAX_BYTES),
    },
  });
  // A kubelet may give a little more than it is asked for.
  return text.slice(0, MAX_BYTES);
}
