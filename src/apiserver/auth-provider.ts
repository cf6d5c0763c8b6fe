// The `auth-provider` key of a kubeconfig's user, which credential plugins have mostly replaced.
import type { AuthProviderEntry } from "./kubeconfig.ts";

const USE_A_PLUGIN = "use a credential plugin (`exec`) in its place";

/** The bearer token that a provider stands for. */
export async function providerToken({ name, config }: AuthProviderEntry): Promise<string> {
  if (name === "oidc") return unexpiredIdToken(config?.["id-token"]);
  if (name !== "gcp" && name !== "azure") throw new Error(`auth-provider "${name}" is not supported; ${USE_A_PLUGIN}`);
  const provider =
    name === "gcp"
      ? new (await import("@kubernetes/client-node/dist/gcp_auth.js")).GoogleCloudPlatformAuth()
      : new (await import("@kubernetes/client-node/dist/azure_auth.js")).AzureAuth();
  const request: { headers: { Authorization?: string } } = { headers: {} };
  const problem = `auth-provider "${name}" gave no token; ${USE_A_PLUGIN}`;
  await provider.applyAuthentication({ name, authProvider: { name, config } }, request).catch((cause: unknown) => {
    throw new Error(problem, { cause });
  });
  if (!request.headers.Authorization) throw new Error(problem);
  return request.headers.Authorization.slice("Bearer ".length);
}

/** Refreshing is left to kubectl, which saves the result. A refresh here could use up the file's refresh token. */
function unexpiredIdToken(token: string | undefined): string {
  const fix = `run any kubectl command to refresh it, or ${USE_A_PLUGIN}`;
  if (!token) throw new Error(`auth-provider "oidc" has no id-token; ${fix}`);
  let expiry: number;
  try {
    expiry = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).exp * 1000;
  } catch {
    throw new Error(`the id-token of auth-provider "oidc" is not a JSON Web Token; ${fix}`);
  }
  if (expiry < Date.now()) throw new Error(`the id-token of auth-provider "oidc" has expired; ${fix}`);
  return token;
}
