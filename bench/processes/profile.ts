import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { WebSocket } from "ws";

/** Starts V8's sampling profiler in a Node that has `--inspect`. The returned function stops it and saves a file. */
export async function startProfile(port: number): Promise<(file: string) => Promise<void>> {
  const [target] = (await (await fetch(`http://127.0.0.1:${port}/json`)).json()) as { webSocketDebuggerUrl: string }[];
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
