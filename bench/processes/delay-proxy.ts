// A loopback TCP proxy that adds a round trip. Arguments: the port behind it, and the round trip in milliseconds.
// It sends its parent its port, and then answers each message with the socket messages and the bytes that it has passed up.
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const [port = 0, roundTripMs = 0] = process.argv.slice(2).map(Number);
/** TCP and TLS 1.3 each take a round trip before the first request can go. */
const HANDSHAKE_MS = 2 * roundTripMs;
let socketMessages = 0;
let bytes = 0;

function forward(from: Socket, to: Socket, notBefore: number): void {
  const queue: { due: number; chunk: Buffer | undefined }[] = [];
  function drain(): void {
    // Timers have a resolution of 1 ms. This rounds to the nearest, where waiting again would always round up.
    while (queue[0] && queue[0].due <= performance.now() + 0.5) {
      const chunk = queue.shift()?.chunk;
      if (chunk) to.write(chunk);
      else to.end();
    }
    if (queue[0]) setTimeout(drain, queue[0].due - performance.now());
  }
  function add(chunk?: Buffer): void {
    if (queue.push({ due: Math.max(performance.now(), notBefore) + roundTripMs / 2, chunk }) === 1) drain();
  }
  from.on("data", add).on("close", () => add());
  from.on("error", () => to.destroy());
}

/** Counts the text and binary messages in a client's WebSocket frames. */
function countMessages(): (chunk: Buffer) => void {
  let rest: Buffer = Buffer.alloc(0);
  return (chunk) => {
    rest = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    while (rest.length >= 6) {
      const short = rest.readUInt8(1) & 0x7f;
      const header = short < 126 ? 6 : short === 126 ? 8 : 14;
      if (rest.length < header) return;
      const size = short < 126 ? short : short === 126 ? rest.readUInt16BE(2) : Number(rest.readBigUInt64BE(2));
      if (rest.length < header + size) return;
      if ([1, 2].includes(rest.readUInt8(0) & 0x0f)) socketMessages++;
      rest = rest.subarray(header + size);
    }
  };
}

const server = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
  forward(client, upstream, performance.now() + HANDSHAKE_MS);
  forward(upstream, client, 0);
  client.on("data", ({ length }) => {
    bytes += length;
  });
  client.once("data", (request) => {
    if (/^upgrade: websocket/im.test(request.toString("latin1", 0, 2000))) client.on("data", countMessages());
  });
});
server.listen(0, "127.0.0.1", () => process.send?.((server.address() as AddressInfo).port));
process.on("message", () => process.send?.({ socketMessages, bytes })).on("disconnect", () => process.exit());
