import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect, createServer } from "node:net";
import { join } from "node:path";

/** Starts a server on loopback. `cut` ends its connections, and `close` the server too. */
export async function listening(server) {
  const sockets = new Set();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  // After an upgrade or a CONNECT the server no longer listens for errors, and a refused client may reset the socket.
  for (const event of ["connection", "secureConnection"]) server.on(event, (socket) => socket.on("error", () => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: server.address().port,
    cut,
    close() {
      server.close();
      cut();
    },
  };
}

/** Joins a socket to a loopback port, after sending `head` there. */
export function splice(socket, port, head = "") {
  const far = connect({ port: Number(port), host: "127.0.0.1", noDelay: true });
  far.write(head);
  for (const [from, to] of [
    [socket, far],
    [far, socket],
  ]) {
    from.pipe(to);
    from.on("error", () => {}).on("close", () => to.destroySoon());
  }
}

/** The API server's certificate is good for 127.0.0.1, and no Node trusts its authority unless told to. */
export function privateTls({ directory }) {
  return { cert: readFileSync(join(directory, "apiserver.crt")), key: readFileSync(join(directory, "apiserver.key")) };
}

/**
 * The Worker as a company's network shows it: only through a proxy, under a private authority, and behind a gate that
 * redirects whoever lacks the headers in `wanted`.
 */
export async function guardedWorker(env, wanted, { secureProxy = false, password = "" } = {}) {
  const tls = privateTls(env.controlPlane);
  const { port } = new URL(env.worker.url);
  const admits = ({ headers }) => Object.entries(wanted).every(([name, value]) => headers[name] === value);
  const gate = https.createServer(tls, (request, response) => {
    if (!admits(request)) return response.writeHead(302, { location: "/login" }).end();
    const { method, headers, url: path } = request;
    const onward = http.request({ host: "127.0.0.1", port, method, headers, path, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward).on("error", () => response.destroy());
  });
  gate.on("upgrade", (request, socket) => {
    if (!admits(request)) return socket.end("HTTP/1.1 302 Found\r\nlocation: /login\r\ncontent-length: 0\r\n\r\n");
    const lines = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    splice(socket, port, `GET ${request.url} HTTP/1.1\r\n${lines.join("")}\r\n`);
  });

  const [behind, firewall] = await Promise.all([gate, createServer((socket) => socket.destroy())].map(listening));
  const proxy = await listening(
    (secureProxy ? https.createServer(tls) : http.createServer()).on("connect", ({ url, headers }, socket) => {
      const known = !password || headers["proxy-authorization"] === `Basic ${btoa(`relay:${password}`)}`;
      if (!known) return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
      if (url !== `127.0.0.1:${firewall.port}`) return socket.destroy();
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      splice(socket, behind.port);
    }),
  );
  const user = password && `relay:${encodeURIComponent(password)}@`;
  return {
    url: `https://127.0.0.1:${firewall.port}`,
    proxy: `${secureProxy ? "https" : "http"}://${user}127.0.0.1:${proxy.port}`,
    cut: proxy.cut,
    close() {
      for (const server of [behind, firewall, proxy]) server.close();
    },
  };
}
