import { once } from "node:events";
import { copyFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Stands in for `startServers`, with servers from the lender at this address. */
export async function borrow(lender, sandbox) {
  const socket = connect(lender);
  await once(socket, "connect");
  const closed = once(socket, "close").catch(() => {});
  const replies = createInterface({ input: socket })[Symbol.asyncIterator]();
  async function call(method) {
    socket.write(`${method}\n`);
    const { value: line = '{ "error": "the servers were given back" }' } = await replies.next();
    const { value, error } = JSON.parse(line);
    if (error) throw new Error(error);
    return value;
  }

  const { directory, ...address } = await call("describe");
  for (const name of ["apiserver.crt", "apiserver.key"])
    await copyFile(join(directory, name), join(sandbox.directory, name));
  return {
    ...address,
    killApiServer: () => call("killApiServer"),
    startApiServer: () => call("startApiServer"),
    backUpEtcd: () => call("backUpEtcd"),
    restoreEtcd: () => call("restoreEtcd"),
    async release() {
      socket.end();
      await closed;
    },
  };
}
