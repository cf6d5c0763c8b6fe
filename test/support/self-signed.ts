import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Writes `name`.crt and `name`.key in a folder, and gives their text. The certificate is good for loopback. */
export function selfSigned(folder, name) {
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
  const subject = ["-subj", `/CN=${name}`, "-addext", "subjectAltName=IP:127.0.0.1,DNS:api.test"];
  execFileSync("openssl", ["req", "-x509", ...key, ...subject, "-out", `${name}.crt`], {
    cwd: folder,
    stdio: "ignore",
  });
  const read = (ending) => readFileSync(join(folder, `${name}.${ending}`), "utf8");
  return { cert: read("crt"), key: read("key") };
}
