import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { WebSocket } from "ws";
import { waitFor } from "../../src/testing/wait.ts";
import { WORKER_NAME } from "../../src/testing/worker.ts";

interface Target {
  id: string;
  webSocketDebuggerUrl: string;
}

/** Starts V8's sampling profiler behind an inspector's port. The returned function stops it and saves a file. */
export async function startProfile(port: number): Promise<(file: string) => Promise<void>> {
  const targets = await waitFor("the inspector to listen", () =>
    fetch(`http://127.0.0.1:${port}/json`).then(
      (response) => response.json() as Promise<Target[]>,
      () => undefined,
    ),
  );
  // Node has one target. workerd has one for each of Miniflare's own Workers too.
  const target = targets.find(({ id }) => id.endsWith(`:${WORKER_NAME}`)) ?? targets[0];
  const socket = new WebSocket(target?.webSocketDebuggerUrl ?? "");
  await once(socket, "open");
  let id = 0;
  async function call(method: string): Promise<{ profile?: object }> {
    socket.send(JSON.stringify({ id: ++id, method }));
    for (;;) {
      const answer = JSON.parse(String((await once(socket, "message"))[0]));
      if (answer.id === id) return answer.result;
    }
  }
  await call("Profiler.enable");
  await call("Profiler.start");
  return async (file) => {
    await writeFile(file, JSON.stringify((await call("Profiler.stop")).profile));
    socket.terminate();
  };
}
