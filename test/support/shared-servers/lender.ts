// Starting an API server costs seconds of CPU, so test files take turns on a few of them.
//
// A file has its servers to itself for as long as it holds a connection to the lender. It reaches the API server on a
// port that closes with that connection, so nothing that it left running can touch the next file's cluster. The
// servers are then put back as they were at their start (reset.ts), or ended if that cannot be done for certain.
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { messageOf } from "../../../src/kube/errors.ts";
import { scratchSpace } from "../../../src/testing/control-plane.ts";
import { reservePort } from "../../../src/testing/ports.ts";
import { createSandbox } from "../../../src/testing/processes.ts";
import { splice } from "../../install/servers.ts";
import { rememberState } from "./reset.ts";

/** `start` starts servers in the sandbox that it is given. */
export async function startLender(start) {
  const sandboxes = new Set();
  /** Each resolves once its reset is over: to the servers, or to nothing if they were ended. */
  const returned = [];

  async function startNew() {
    const sandbox = createSandbox(await scratchSpace());
    sandboxes.add(sandbox);
    const servers = await start(sandbox);
    const end = () => sandbox.close().then(servers.release);
    return { servers, end, directory: sandbox.directory, reset: await rememberState(servers) };
  }

  async function take() {
    while (returned.length > 0) {
      const stock = await returned.shift();
      if (stock) return stock;
    }
    return startNew();
  }

  async function lend(socket) {
    socket.on("error", () => {});
    const requests = createInterface({ input: socket })
      .on("error", () => {})
      [Symbol.asyncIterator]();
    const reply = (message) => socket.write(`${JSON.stringify(message)}\n`);
    let loan;
    try {
      loan = await openLoan(await take());
      for await (const method of requests) {
        reply(
          await loan.calls[method]().then(
            (value) => ({ value }),
            (error) => ({ error: messageOf(error) }),
          ),
        );
      }
    } catch (error) {
      reply({ error: messageOf(error) });
    }
    if (loan) returned.push(loan.close());
    socket.end();
  }

  const server = createServer({ allowHalfOpen: true }, lend);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: { host: "127.0.0.1", port: server.address().port },
    async stop() {
      server.close();
      await Promise.all([...sandboxes].map((sandbox) => sandbox.close()));
    },
  };
}

async function openLoan(stock) {
  const { servers, directory } = stock;
  const { port, release } = await reservePort();
  const clients = new Set();
  const door = createServer({ noDelay: true }, (client) => {
    clients.add(client.on("close", () => clients.delete(client)));
    splice(client, new URL(servers.url).port);
  });
  const open = async () => void (door.listening || (await once(door.listen(port, "127.0.0.1"), "listening")));
  function shut() {
    door.close();
    for (const client of clients) client.destroy();
  }
  let disturbed = false;
  /** The port is shut while the API server is down, so that a client is refused as it would be without the lender. */
  function goDown() {
    disturbed = true;
    shut();
  }

  await open();
  const { ca, adminToken, etcdUrl } = servers;
  return {
    calls: {
      describe: async () => ({ url: `https://127.0.0.1:${port}`, ca, adminToken, etcdUrl, directory }),
      killApiServer: () => servers.killApiServer().then(goDown),
      startApiServer: () => servers.startApiServer().then(open),
      backUpEtcd: servers.backUpEtcd,
      async restoreEtcd() {
        goDown();
        await servers.restoreEtcd().then(open);
      },
    },
    async close() {
      shut();
      release();
      const clean = !disturbed && (await stock.reset().catch(() => false));
      return clean ? stock : stock.end();
    },
  };
}
