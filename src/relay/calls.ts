import { isApiError, messageOf } from "../kube/errors.ts";
import { parseJson, stringifyJson } from "../kube/json.ts";
import { Call, type FetchCall, type ReadCall, type Reply } from "../protocol/calls.ts";
import { decodeFrame, encodeFrame, type Frame, linesOf } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import { sameResource } from "../protocol/query.ts";
import { formatRunId, type RunId } from "../protocol/run.ts";
import type { ApiServer } from "./api-server.ts";
import { audit } from "./audit.ts";
import { pathOf, refusal } from "./paths.ts";
import { namespacesFor, readCached, readLive, revealsSecrets } from "./reads.ts";
import { awaitLease, mayWrite, writeFor } from "./run-writes.ts";
import type { RelayState, Run } from "./state.ts";
import { addReads } from "./tracking.ts";

const FENCED: Frame<Reply> = { head: { fenced: true }, body: "" };
const MAX_CURSORS = 16;
let cursorIds = 0;

/** Answers a message of calls, one line for each. Never rejects. */
export async function answerCalls(
  text: string,
  answer: (frame: Frame<Call>) => Promise<Frame<Reply>>,
): Promise<string> {
  const replies = await Promise.all(
    linesOf(text).map(async (line, i): Promise<Frame<Reply>> => {
      try {
        if (i >= LIMITS.callsPerMessage) throw refusal(`a message may hold ${LIMITS.callsPerMessage} calls`);
        return await answer(decodeFrame(Call, line));
      } catch (error) {
        const { code, reason, retryAfterMs } = isApiError(error)
          ? error
          : { code: 400, reason: "BadRequest", retryAfterMs: undefined };
        return { head: { error: { code, reason, retryAfterMs, message: messageOf(error) } }, body: "" };
      }
    }),
  );
  // An oversized message would close the socket that every run shares.
  let room: number = LIMITS.messageBytes;
  const tooLarge = {
    error: {
      code: 413,
      reason: "UnknownOutcome",
      message: "the reply is too large for the tunnel: make fewer calls at once",
    },
  };
  return replies
    .map(({ head, body }) => {
      const size = Buffer.byteLength(body);
      if (size > room) return encodeFrame(tooLarge);
      room -= size;
      return encodeFrame(head, body);
    })
    .join("");
}

export async function answerCall(state: RelayState, id: RunId, { head, body }: Frame<Call>): Promise<Frame<Reply>> {
  const run = state.runs.get(formatRunId(id));
  if (!run) return FENCED;
  if (head.op === "read") return read(state, run, head);
  if (head.op === "write") return writeFor(state, run, { head, body });
  await awaitLease(state, run);
  if (!mayWrite(state, run)) return FENCED;
  return head.op === "fetch" ? callOutside(state, run, { head, body }) : { head: {}, body: "" };
}

async function read(state: RelayState, run: Run, call: ReadCall): Promise<Frame<Reply>> {
  const { query, live, whole, subresource, cursor } = call;
  const { key, cursors } = run;
  if (cursor !== undefined) return nextPage(cursors, cursor);
  const namespaces = namespacesFor(query, state.options.namespaces);
  if (revealsSecrets(query)) audit(state, run, "read-secret", { namespace: query.namespace, name: query.name });
  if (subresource !== undefined) return readSubresource(state.api, call);

  // Tracked before it is served, so that no change can fall between the two.
  addReads(key, [query]);
  try {
    const managers = whole ? "all" : key.workload.spec.formerManagers;
    const found =
      (live ? undefined : readCached(key, query)) ?? (await readLive(state.api, query, managers, namespaces));
    return firstPage(
      cursors,
      found.map(({ text }) => text),
    );
  } catch (error) {
    const optional = key.workload.sources.some(
      ({ spec }) => spec.optional && sameResource(spec.resource, query.resource),
    );
    if (optional && isApiError(error, "NotServed")) return { head: {}, body: "" };
    throw error;
  }
}

export async function readSubresource(api: ApiServer, { query, subresource }: ReadCall): Promise<Frame<Reply>> {
  const { text } = await api.request({ path: pathOf({ ...query, subresource }) });
  return { head: {}, body: stringifyJson(parseJson(text)) };
}

/** The whole list is taken at one moment and handed out in pages, so that it is consistent and no message is large. */
function firstPage(cursors: Run["cursors"], texts: string[]): Frame<Reply> {
  if (cursors.size >= MAX_CURSORS) throw refusal(`a run may page through ${MAX_CURSORS} lists at once`);
  cursors.set(++cursorIds, texts.reverse());
  return nextPage(cursors, cursorIds);
}

function nextPage(cursors: Run["cursors"], cursor: number): Frame<Reply> {
  const rest = cursors.get(cursor);
  if (!rest) throw refusal("that list has ended");
  const page: string[] = [];
  for (let size = 0; rest.length > 0 && size < LIMITS.pageSize; ) {
    const text = rest.pop() as string;
    size += text.length;
    page.push(text);
  }
  if (rest.length === 0) cursors.delete(cursor);
  return { head: rest.length > 0 ? { cursor } : {}, body: page.join("\t") };
}

async function callOutside(state: RelayState, run: Run, frame: Frame<FetchCall>): Promise<Frame<Reply>> {
  const { url, method, safe } = frame.head;
  const { origin, pathname } = URL.parse(url) ?? {};
  let status = 0;
  try {
    // The owner's brake cannot rest on the Worker's word that a call is safe.
    if (state.options.readOnly && method !== "GET" && method !== "HEAD") throw refusal("it is read-only");
    if (run.key.workload.spec.dryRun && !safe) throw refusal("this is a dry run");
    const reply = state.outside.call(frame);
    // The next run must not start while this one's call may still be changing things.
    if (!safe) run.holds.push(reply.catch(() => {}));
    status = (await reply).head.status ?? 0;
    return await reply;
  } finally {
    audit(state, run, "outside-call", { method, origin, path: pathname, status });
  }
}
