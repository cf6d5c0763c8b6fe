import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A loopback TCP proxy that a test can break. It keeps what its clients sent. */
export async function startLink(target) {
  const { hostname, port } = new URL(target);
  const pairs = new Set();
  const sent = [];
  let refused = () => false;
  let swap;

  const server = createServer({ noDelay: true }, (client) => {
    client.on("error", () => {});
    client.once("data", (first) => {
      const type = first.includes("/tunnel ") ? "tunnel" : "webhook";
      if (refused(type)) return client.destroy();
      const upstream = connect({ host: hostname, port, noDelay: true });
      const pair = { type, client, upstream, mute: undefined };
      pairs.add(pair);
      const forward = (chunk) => {
        link.bytesSent += chunk.length;
        if (link.recording && type === "webhook") sent.push(chunk);
        if (!pair.mute) upstream.write(chunk);
      };
      forward(first);
      client.on("data", forward);
      upstream.on("data", (chunk) => {
        if (pair.mute === "both ways") {
          link.swallowed += chunk;
          return;
        }
        if (swap && type === "webhook") client.write(chunk.toString("latin1").replaceAll(...swap), "latin1");
        else client.write(chunk);
      });
      for (const socket of [client, upstream]) {
        socket.on("error", () => {});
        socket.on("close", () => {
          pairs.delete(pair);
          client.end();
          upstream.end();
        });
      }
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const matching = (type) => [...pairs].filter((pair) => (type ?? pair.type) === pair.type);

  const link = {
    url: `http://127.0.0.1:${server.address().port}`,
    recording: false,
    bytesSent: 0,
    /** What the Worker has sent into muted connections. */
    swallowed: "",
    sent: () => Buffer.concat(sent).toString(),
    /** Ends the connections of one type (`tunnel` or `webhook`), or all. */
    cut(type) {
      for (const { client, upstream } of matching(type)) for (const socket of [client, upstream]) socket.destroy();
    },
    /** Cuts, and takes no new connection until `restore`. */
    block(type) {
      refused = (candidate) => (type ?? candidate) === candidate;
      link.cut(type);
    },
    /** Leaves the present connections open, and passes nothing on: `both ways`, or `to the Worker`. */
    mute(type, way = "both ways") {
      for (const pair of matching(type)) pair.mute = way;
    },
    /** Replaces a text in the answers to POSTs with another of the same length, until `restore`. */
    rewrite(from, to) {
      swap = [from, to];
    },
    restore() {
      swap = undefined;
      refused = () => false;
    },
    close() {
      link.cut();
      server.close();
    },
  };
  return link;
}
