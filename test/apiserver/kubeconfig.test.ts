// kubectl is the reference. It and our client each call a stand-in API server, which reports who was calling.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { connect } from "../../src/apiserver/api-server.ts";
import { createCredentials } from "../../src/apiserver/credentials.ts";
import { messageOf } from "../../src/kube/errors.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { listening, splice } from "../install/servers.ts";
import { selfSigned } from "../support/self-signed.ts";

const { kubectl } = await findBinaries();
const folder = mkdtempSync(join(tmpdir(), "outrigger-kubeconfig-"));
const V1 = "client.authentication.k8s.io/v1";

function save(name, content) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: 0o700 });
  return path;
}

const serving = selfSigned(folder, "server");
const alice = selfSigned(folder, "alice");
const proxied = new Set();
const server = await listening(
  https.createServer({ ...serving, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    const { socket, headersDistinct, url } = request;
    const identity = Object.entries(headersDistinct).filter(([name]) => /^(authorization|impersonate-)/.test(name));
    const caller = {
      ...Object.fromEntries(identity.map(([name, values]) => [name, values.map(asUtf8)])),
      path: url.split("?")[0],
      certificate: socket.getPeerCertificate().subject?.CN,
      servername: socket.servername || undefined,
    };
    response.end(JSON.stringify(caller));
  }),
);
const asUtf8 = (value) => Buffer.from(value, "latin1").toString();
const httpProxy = await listening(
  http.createServer().on("connect", (_request, socket) => {
    proxied.add("http");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(socket, server.port);
  }),
);
const socksProxy = await listening(
  createServer((socket) =>
    socket.once("data", () => {
      socket.write(Buffer.from([5, 0]));
      socket.once("data", () => {
        proxied.add("socks5");
        socket.write(Buffer.from([5, 0, 0, 1, 127, 0, 0, 1, 0, 0]));
        splice(socket, server.port);
      });
    }),
  ),
);
afterAll(() => {
  for (const one of [server, httpProxy, socksProxy]) one.close();
  rmSync(folder, { recursive: true });
});

const ADDRESS = `127.0.0.1:${server.port}`;
save("token", "from-file\n");
// Its token is whatever it was told, unless STATUS gives its whole status.
save(
  "bin/login",
  `#!${process.execPath}
  const { apiVersion, kind, spec } = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
  const cluster = spec.cluster && Object.entries(spec.cluster).sort();
  const told = [apiVersion, spec.interactive, cluster, process.argv.slice(2), process.env.TEAM];
  const status = JSON.parse(process.env.STATUS ?? "null") ?? { token: btoa(JSON.stringify(told)) };
  console.log(JSON.stringify({ apiVersion, kind, status }));`,
);

function configOf({ cluster = {}, user = {}, context = {}, ...top }) {
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [
      { name: "c", cluster: { server: `https://${ADDRESS}`, "certificate-authority": "server.crt", ...cluster } },
    ],
    users: [{ name: "u", user }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u", ...context } }],
    "current-context": "x",
    ...top,
  };
}
const saveConfig = (parts, name = "config") => save(name, stringify(configOf(parts), { version: "1.1" }));
const plugin = (more = {}) => ({ exec: { apiVersion: V1, command: "bin/login", interactiveMode: "Never", ...more } });
const answering = (status) => plugin({ env: [{ name: "STATUS", value: JSON.stringify(status) }] });
const idToken = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.c2ln`;
const oidc = (token) => ({
  "auth-provider": {
    name: "oidc",
    config: { "idp-issuer-url": `https://${ADDRESS}`, "client-id": "a", "id-token": token },
  },
});

async function seenFromUs(kubeconfig, context?) {
  const api = await connect({ kubeconfig, context });
  onTestFinished(api.close);
  return JSON.parse((await api.request({ path: "/who" })).text);
}

async function seenFromKubectl(KUBECONFIG, ...args) {
  const running = promisify(execFile)(kubectl, ["get", "--raw", "/who", ...args], {
    env: { KUBECONFIG, HOME: folder },
  });
  running.child.stdin.end();
  return JSON.parse((await running).stdout);
}

describe("the API server sees the same caller as from kubectl", () => {
  const user = { token: "t" };
  const bearer = (token) => ({ authorization: [`Bearer ${token}`] });
  const certificate = { "client-certificate": "alice.crt", "client-key": "alice.key" };

  test.for(
    Object.entries({
      "a token": [{ user }, bearer("t")],
      "a token file, which wins over a token": [{ user: { ...user, tokenFile: "token" } }, bearer("from-file")],
      "a token beside a missing token file": [{ user: { ...user, tokenFile: "absent" } }, bearer("t")],
      "a password": [{ user: { username: "me", password: "007" } }, { authorization: [`Basic ${btoa("me:007")}`] }],
      "a certificate in files": [{ user: certificate }, { certificate: "alice" }],
      "a certificate as data": [
        { user: { "client-certificate-data": btoa(alice.cert), "client-key-data": btoa(alice.key) } },
        { certificate: "alice" },
      ],
      "an authority as data": [
        { user, cluster: { "certificate-authority": "", "certificate-authority-data": btoa(serving.cert) } },
        bearer("t"),
      ],
      "no verification": [{ user, cluster: { "certificate-authority": null, "insecure-skip-tls-verify": true } }, {}],
      "a TLS server name": [{ user, cluster: { "tls-server-name": "api.test" } }, { servername: "api.test" }],
      "keys that kubectl does not know": [{ user: { ...user, note: 1 }, preferences: {}, more: [] }, bearer("t")],
      impersonation: [
        {
          user: {
            ...user,
            as: "zoë 李",
            "as-uid": "7",
            "as-groups": ["a", "b"],
            "as-user-extra": { "x.io/y": ["1", "2"] },
          },
        },
        {
          "impersonate-user": ["zoë 李"],
          "impersonate-uid": ["7"],
          "impersonate-group": ["a", "b"],
          "impersonate-extra-x.io%2fy": ["1", "2"],
        },
      ],
      "an OpenID Connect token": [{ user: oidc(idToken(4e9)) }, bearer(idToken(4e9))],
      "a plugin beside the file, with arguments and variables": [
        { user: plugin({ args: ["a b", "--c"], env: [{ name: "TEAM", value: "blue" }] }) },
        bearer(btoa(JSON.stringify([V1, false, null, ["a b", "--c"], "blue"]))),
      ],
      "a plugin that asks for the cluster": [
        {
          user: plugin({ provideClusterInfo: true, interactiveMode: "IfAvailable" }),
          cluster: {
            "tls-server-name": "api.test",
            "disable-compression": true,
            extensions: [{ name: "client.authentication.k8s.io/exec", extension: { port: 1, safe: true } }],
          },
        },
        { authorization: [expect.stringMatching(/^Bearer .{500}/)] },
      ],
      "a plugin's certificate": [
        { user: answering({ clientCertificateData: alice.cert, clientKeyData: alice.key }) },
        { certificate: "alice" },
      ],
      "a token, which wins over a plugin": [{ user: { ...user, ...plugin() } }, bearer("t")],
      "a certificate, which wins over a plugin": [{ user: { ...certificate, ...plugin() } }, { certificate: "alice" }],
    }),
  )("%s", async ([, [parts, expected]]) => {
    const file = saveConfig(parts);
    const seen = await seenFromUs(file);
    expect(seen).toMatchObject(expected);
    expect(seen).toEqual(await seenFromKubectl(file));
  });

  test("a list of files, in which the first to define a name wins and paths start at their own file", async () => {
    save("other/token", "other");
    const users = [{ name: "u", user: { tokenFile: "token" } }];
    const contexts = [{ name: "second", context: { cluster: "c", user: "u" } }];
    const files = [save("empty", ""), join(folder, "absent"), save("other/config", stringify({ users, contexts }))];
    const list = [...files, saveConfig({ user })].join(delimiter);
    expect(await seenFromUs(list)).toEqual({ path: "/who", ...bearer("other") });
    expect(await seenFromUs(list, "second")).toEqual(await seenFromKubectl(list, "--context=second"));
  });
});

test("a path in the server's address comes before each request's own", async () => {
  const file = saveConfig({ cluster: { server: `https://${ADDRESS}/k8s/clusters/a/` } });
  expect(await seenFromUs(file)).toEqual({ path: "/k8s/clusters/a/who" });
});

test.for([
  ["http", httpProxy],
  ["socks5", socksProxy],
])("a proxy-url of the kind %s carries the requests, certificates included", async ([scheme, { port }]) => {
  const user = { "client-certificate": "alice.crt", "client-key": "alice.key" };
  const file = saveConfig({ user, cluster: { "proxy-url": `${scheme}://127.0.0.1:${port}` } });
  expect(await seenFromUs(file)).toMatchObject({ path: "/who", certificate: "alice" });
  expect(proxied).toContain(scheme);
});

describe("what kubectl refuses is refused by name", () => {
  const twice = [0, 1].map((n) => ({ name: "u", user: { token: `s3cret${n}` } }));

  test.for([
    [
      "both a certificate-authority and insecure-skip-tls-verify",
      { cluster: { "insecure-skip-tls-verify": true }, user: { token: "s3cret" } },
    ],
    [
      "both certificate-authority and certificate-authority-data",
      { cluster: { "certificate-authority-data": "AA==" } },
    ],
    ["insecure-skip-tls-verify: expected true or false", { cluster: { "insecure-skip-tls-verify": "perhaps" } }],
    ["server must begin with https://", { cluster: { server: ADDRESS } }],
    ["server is plain http://", { cluster: { server: `http://${ADDRESS}` }, user: { token: "s3cret" } }],
    ["proxy-url must begin with", { cluster: { "proxy-url": "ftp://me:s3cret@127.0.0.1" } }],
    ["a client-certificate and no client-key", { user: { "client-certificate": "alice.crt" } }],
    ["client-key is not the", { user: { "client-certificate": "alice.crt", "client-key": "server.key" } }],
    ["both a token and a username", { user: { token: "s3cret", username: "me", password: "s3cret" } }],
    ["cannot read its tokenFile: ENOENT", { user: { tokenFile: "absent" } }],
    ["need `as` too", { user: { token: "s3cret", "as-groups": ["a"] } }],
    ['user "u": as-groups', { user: { as: "me", "as-groups": "a" } }],
    ["both exec and auth-provider", { user: { ...plugin(), ...oidc("s3cret") } }],
    ['auth-provider "openstack" is not supported', { user: { "auth-provider": { name: "openstack" } } }],
    ['auth-provider "oidc" has expired', { user: oidc(idToken(1)) }],
    ["it is not installed. Ask Ops", { user: plugin({ command: "no-such-plugin", installHint: "Ask Ops" }) }],
    ["interactiveMode: Always", { user: plugin({ interactiveMode: "Always" }) }],
    ["code 3: log in first", { user: plugin({ command: "/bin/sh", args: ["-c", "echo log in first >&2; exit 3"] }) }],
    ["its output is not JSON", { user: plugin({ command: "/bin/sh", args: ["-c", "echo s3cret"] }) }],
    ["neither a token nor a client certificate", { user: answering({}) }],
    ["only one of clientCertificateData and clientKeyData", { user: answering({ clientKeyData: "s3cret" }) }],
    ['a user that the file does not have: "v"', { context: { user: "v" } }],
    ['a cluster that the file does not have: "d"', { context: { cluster: "d" } }],
    ['no context "z"; its contexts are: x', { "current-context": "z" }],
    ['two users named "u"', { users: twice }],
    ["kind: expected Config", { kind: "Secret" }],
  ])("%s", async ([cause, parts]) => {
    const file = saveConfig(parts);
    const message = await seenFromUs(file).then(JSON.stringify, messageOf);
    expect(message).toContain(cause);
    expect(message).toContain(file);
    expect(message).not.toContain("s3cret");
    // Given a context whose cluster or user is missing, kubectl goes on with defaults, which we never do.
    if ("context" in parts) return;
    // With anything on stdout, it has asked for a username and failed for want of one.
    const theirs = seenFromKubectl(file, `--server=${parts.cluster?.server ?? `https://${ADDRESS}`}`);
    await expect(theirs).rejects.toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/error|unable/i) });
  });
});

describe("a plugin's credential", () => {
  const counting = (expiry) =>
    plugin({ command: "/bin/sh", args: ["-c", `echo '{"status":{"token":"'$$'","expirationTimestamp":${expiry}}}'`] });

  test("is shared by callers, and kept until the API server rejects it", async () => {
    const credentials = createCredentials({ kubeconfig: saveConfig({ user: counting("null") }) });
    const [first, second] = await Promise.all([credentials(), credentials()]);
    expect([second.headers, (await credentials()).headers]).toEqual([first.headers, first.headers]);
    expect((await credentials(first)).headers).not.toEqual(first.headers);
  });

  test("is not used once it has expired", async () => {
    const credentials = createCredentials({ kubeconfig: saveConfig({ user: counting('"2020-01-01T00:00:00Z"') }) });
    expect((await credentials()).headers).not.toEqual((await credentials()).headers);
  });
});

test.for([
  ["token-file", { "token-file": "token" }, "from-file"],
  ["the gcp provider", { "auth-provider": { name: "gcp", config: { "access-token": "g" } } }, "g"],
  ["the azure provider", { "auth-provider": { name: "azure", config: { "access-token": "a" } } }, "a"],
  ["the exec provider", { "auth-provider": { name: "exec", config: answering({ token: "e" }) } }, "e"],
])("%s, which only the JavaScript client reads, works too", async ([, user, token]) => {
  expect((await seenFromUs(saveConfig({ user }))).authorization).toEqual([`Bearer ${token}`]);
});

test("a file saved by PowerShell is read, and a bare number stays as it was typed", async () => {
  const text = `\ufeff${stringify(configOf({ user: { token: "TOKEN" } }))}---\n`.replace("TOKEN", "007");
  const file = save("config", Buffer.from(text.replaceAll("\n", "\r\n"), "utf16le"));
  expect((await seenFromUs(file)).authorization).toEqual(["Bearer 007"]);
});
