import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createCredentials } from "../../src/apiserver/credentials.ts";
import { proxyFor } from "../../src/flags/proxy.ts";
import { relayCommand } from "../../src/relay/command/command.ts";
import { relayOptionsOf } from "../../src/relay/command/settings.ts";

const directory = mkdtempSync(join(tmpdir(), "outrigger-"));
afterAll(() => rmSync(directory, { recursive: true }));

function file(name, content) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

function optionsFor(args, env = { OUTRIGGER_CREDENTIAL: "given" }) {
  const command = relayCommand()
    .exitOverride()
    .configureOutput({ writeErr() {} });
  command.action(() => {}).parse(["--worker-url=https://worker.test", "--cluster=a", ...args], { from: "user" });
  return relayOptionsOf(command.opts(), env);
}

test.for([
  [["--namespace="], /needs a name/],
  [["--controller=a,,b"], /needs a name/],
  [["--namespace=Team_A"], /cannot be the name of a namespace/],
  [["--listen=8080"], /host and a port/],
  [["--listen=:70000"], /host and a port/],
  [["--ca-file", join(directory, "absent")], /cannot read --ca-file: ENOENT/],
  [["--allow-origin", `https://a.test=${file("empty", "\n")}`], /the CA file of https:\/\/a.test is empty/],
  [["--header=Webhook-Signature: x"], /may not set Webhook-Signature/],
  [["--headers-from", file("bare", "s3cret")], /^a header in \S+ is not one line of the form "Name: value"$/],
])("%j is refused", ([args, message]) => {
  expect(() => optionsFor(args)).toThrow(message);
});

test("a relay needs a credential, and prefers the file", () => {
  expect(() => optionsFor([], {})).toThrow(/--credential-file, or set OUTRIGGER_CREDENTIAL/);
  expect(optionsFor(["--credential-file", file("credential", "filed")]).credential()).toBe("filed");
});

test.for([
  [":8080", { host: "", port: 8080 }],
  ["127.0.0.1:0", { host: "127.0.0.1", port: 0 }],
  ["[::1]:9", { host: "::1", port: 9 }],
])("--listen %s", ([text, address]) => {
  expect(optionsFor([`--listen=${text}`]).listen).toEqual(address);
});

test.for(["utf8", "utf16le"])("headers are joined from a Windows file in %s, the environment and flags", (encoding) => {
  const saved = file("headers", Buffer.from("\ufeff# Access\r\nA: file\r\n\r\nB: file\r\n", encoding));
  const env = { OUTRIGGER_CREDENTIAL: "given", OUTRIGGER_HEADERS: "a: env\nC: x:y" };
  expect(optionsFor(["--headers-from", saved, "--header=b: flag"], env).headers).toEqual({
    a: "file",
    b: "flag",
    c: "x:y",
  });
});

test.for([
  ["https://a.example.com", "*", false],
  ["https://a.example.com", "other.test, .EXAMPLE.com", false],
  ["https://a.example.com", "example.com:443", false],
  ["https://a.example.com", "*.example.com", false],
  ["https://a.example.com", "example.com:8443,ample.com,,10.0.0.0/8", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://192.0.2.7", "192.0.2.0/30,::/0,192.0.2.0/99", true],
  ["https://[2001:db8::1]", "2001:db8::1", false],
  ["https://[2001:db8::1]:8443", "[2001:db8::1]:8443", false],
  ["http://127.0.0.1:8787", "", false],
])("%s with NO_PROXY=%s uses the proxy: %s", ([url, NO_PROXY, used]) => {
  expect(proxyFor(url, { https_proxy: "proxy.test:3128", NO_PROXY })).toBe(
    used ? "http://proxy.test:3128/" : undefined,
  );
});

test("a proxy of another kind is refused without showing its password", () => {
  const choose = () => proxyFor("https://a.test", { HTTPS_PROXY: "socks5://me:s3cret@proxy.test" });
  expect(choose).toThrow(/^HTTPS_PROXY must be(?!.*s3cret)/);
});

test.for([
  [
    { "certificate-authority-data": "not base64!" },
    /kubeconfig \S+ its certificate authority holds no PEM certificate/,
  ],
  [{ "certificate-authority": "absent.pem" }, /cannot sign in with the kubeconfig/],
])("a kubeconfig with %j is refused at the start", async ([authority, message]) => {
  const config = {
    clusters: [{ name: "c", cluster: { server: "https://cluster.test", ...authority } }],
    users: [{ name: "u", user: { token: "t" } }],
    contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
  };
  await expect(createCredentials({ kubeconfig: file("kubeconfig", JSON.stringify(config)) })()).rejects.toThrow(
    message,
  );
});
