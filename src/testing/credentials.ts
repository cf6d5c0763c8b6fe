import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Writes the files that kube-apiserver authenticates with. It signs its own serving certificate. */
export async function writeCredentials(directory: string): Promise<{ adminToken: string; args: string[] }> {
  const adminToken = randomBytes(24).toString("hex");
  const tokens = join(directory, "tokens.csv");
  const key = join(directory, "service-account.key");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await writeFile(tokens, `${adminToken},admin,admin,system:masters\n`, { mode: 0o600 });
  await writeFile(key, privateKey.export({ type: "sec1", format: "pem" }), { mode: 0o600 });
  return {
    adminToken,
    args: [
      `--cert-dir=${directory}`,
      `--token-auth-file=${tokens}`,
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
      "--service-account-issuer=https://kubernetes.default.svc",
    ],
  };
}

/** The authority that kube-apiserver made for itself, which it writes after its serving certificate. */
export async function readAuthority(directory: string): Promise<string> {
  const file = join(directory, "apiserver.crt");
  const chain = (await readFile(file, "utf8")).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n/g);
  if (!chain?.[1]) throw new Error(`${file} holds no certificate authority.`);
  return chain[1];
}

/** The certificate that kube-apiserver made for itself, which suits any other server on loopback too. */
export async function readServingCertificate(directory: string): Promise<{ cert: Buffer; key: Buffer }> {
  return {
    cert: await readFile(join(directory, "apiserver.crt")),
    key: await readFile(join(directory, "apiserver.key")),
  };
}

export async function writeKubeconfig(
  directory: string,
  { url, ca, token }: { url: string; ca: string; token: string },
): Promise<string> {
  const name = "outrigger";
  const file = join(directory, `kubeconfig-${randomBytes(4).toString("hex")}`);
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: url, "certificate-authority-data": btoa(ca) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
  await writeFile(file, JSON.stringify(config, null, 2), { mode: 0o600 });
  return file;
}
