import { X509Certificate } from "node:crypto";

/** Node ignores a bundle that it cannot read, and then fails every call with a message that hides the cause. */
export function checkedBundle(pem: string, what: string): string {
  try {
    new X509Certificate(pem);
    return pem;
  } catch {
    throw new TypeError(`${what} holds no PEM certificate`);
  }
}
