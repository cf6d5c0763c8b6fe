import { refusal } from "../../apiserver/paths.ts";
import { isApiError, messageOf } from "../../kube/errors.ts";
import { Call, type Reply } from "../../protocol/calls.ts";
import { decodeFrame, encodeFrame, type Frame, linesOf } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";

/** The reply to a run that the relay no longer accepts. */
export const FENCED: Frame<Reply> = { head: { fenced: true }, body: "" };

const TOO_LARGE: Reply = {
  error: {
    code: 413,
    reason: "UnknownOutcome",
    message: "the reply is too large for the tunnel: make fewer calls at once",
  },
};

/** Answers a message of calls, with one line for each. Never rejects. */
export async function answerMessage(
  text: string,
  answer: (call: Frame<Call>) => Promise<Frame<Reply>>,
): Promise<string> {
  const replies = await Promise.all(
    linesOf(text).map(async (line, i): Promise<Frame<Reply>> => {
      try {
        if (i >= LIMITS.callsPerMessage) throw refusal(`a message may hold ${LIMITS.callsPerMessage} calls`);
        return await answer(decodeFrame(Call, line));
      } catch (error) {
        return { head: { error: describe(error) }, body: "" };
      }
    }),
  );
  // An oversized message would close the socket that every run shares.
  let room: number = LIMITS.messageBytes;
  return replies
    .map(({ head, body }) => {
      const size = Buffer.byteLength(body);
      if (size > room) return encodeFrame(TOO_LARGE);
      room -= size;
      return encodeFrame(head, body);
    })
    .join("");
}

function describe(error: unknown): Reply["error"] {
  const message = messageOf(error);
  if (!isApiError(error)) return { code: 400, reason: "BadRequest", message };
  const { code, reason, retryAfterMs, causes } = error;
  return { code, reason, retryAfterMs, causes, message };
}
