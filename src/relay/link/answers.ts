import { messageOf } from "../../kube/errors.ts";
import { Answer } from "../../protocol/batch.ts";
import { decodeFrame } from "../../protocol/frames.ts";

const Position = Answer.pick({ item: true }).required();

/**
 * Decodes one line of the Worker's response. An answer that cannot be decoded fails its own item, and no other. This
 * throws only if the line does not even say which item it is about.
 */
export function decodeAnswer(line: string): Answer {
  try {
    return decodeFrame(Answer, line).head;
  } catch (error) {
    const problem = `the Worker's answer cannot be decoded: ${messageOf(error)}`;
    try {
      return { ...decodeFrame(Position, line).head, ack: { outcome: "lost", fault: "refused", error: problem } };
    } catch {
      throw error;
    }
  }
}
