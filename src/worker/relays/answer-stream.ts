import { type Answer, KEEPALIVE_MS, STREAM_HEADERS } from "../../protocol/batch.ts";
import { encodeFrame } from "../../protocol/frames.ts";

const encoder = new TextEncoder();

/**
 * Sends each answer as soon as it is ready. Blank lines between them tell the relay that its batch has arrived and that
 * the connection is alive, and keep a proxy from closing it as idle.
 */
export function streamAnswers(answers: readonly (Answer | Promise<Answer>)[]): Response {
  let keepalive: ReturnType<typeof setInterval> | undefined;
  let open = true;
  const end = (): void => {
    open = false;
    if (keepalive !== undefined) clearInterval(keepalive);
  };
  const stream = new ReadableStream<Uint8Array>({
    start(controller) {
      const send = (text: string): void => {
        if (open) controller.enqueue(encoder.encode(text));
      };
      send("\n");
      keepalive = setInterval(() => send("\n"), KEEPALIVE_MS);
      void Promise.all(answers.map(async (answer) => send(encodeFrame(await answer)))).then(() => {
        if (open) controller.close();
        end();
      });
    },
    cancel: end,
  });
  return new Response(stream, { headers: STREAM_HEADERS });
}
