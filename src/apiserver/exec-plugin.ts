// Runs a kubeconfig's credential plugin, by the protocol client.authentication.k8s.io that kubectl uses.
import { spawn } from "node:child_process";
import { resolve } from "node:path";
import * as z from "zod";
import type { ExecEntry, Located } from "./kubeconfig.ts";

export interface PluginCredential {
  token?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
  expiresAt?: number | undefined;
}

const DEFAULT_API_VERSION = "client.authentication.k8s.io/v1beta1";
const TIMEOUT_MS = 60_000;
/** At a terminal, somebody may have to find a phone or sign in with a browser. */
const INTERACTIVE_TIMEOUT_MS = 600_000;
const MAX_OUTPUT_LENGTH = 2 ** 20;
const QUOTED_COMPLAINT_LENGTH = 500;

const ExecCredential = z.object({
  kind: z.literal("ExecCredential").optional(),
  apiVersion: z.string().optional(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

/** `cluster` is what the plugin is told of the cluster, if its entry asks for that. */
export async function runPlugin({ entry, folder }: Located<ExecEntry>, cluster: object): Promise<PluginCredential> {
  const { apiVersion = DEFAULT_API_VERSION, interactiveMode = "IfAvailable" } = entry;
  const interactive = interactiveMode !== "Never" && process.stdin.isTTY === true;
  if (interactiveMode === "Always" && !interactive)
    throw new Error(`the plugin ${entry.command} has interactiveMode: Always, and standard input is not a terminal`);
  const spec = { interactive, cluster: entry.provideClusterInfo ? cluster : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries(entry.env?.map(({ name, value = "" }) => [name, value]) ?? []),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
  };
  // A bare name is looked up on PATH.
  const command = entry.command.includes("/") ? resolve(folder, entry.command) : entry.command;
  try {
    return credentialIn(await outputOf({ ...entry, command }, env, interactive), entry.apiVersion);
  } catch (cause) {
    throw new Error(`the plugin ${command} gave no credential`, { cause });
  }
}

function outputOf(entry: ExecEntry, env: NodeJS.ProcessEnv, interactive: boolean): Promise<string> {
  const { command, args = [], installHint } = entry;
  const timeoutMs = interactive ? INTERACTIVE_TIMEOUT_MS : TIMEOUT_MS;
  // A plugin prompts on standard error. With no terminal there, its words go into the error instead.
  const prompts = interactive || process.stderr.isTTY ? "inherit" : "pipe";
  const child = spawn(command, args, { env, stdio: [interactive ? "inherit" : "ignore", "pipe", prompts] });
  const { promise, resolve: succeed, reject } = Promise.withResolvers<string>();
  const giveUp = (reason: string): void => {
    child.kill("SIGKILL");
    // A process that the plugin started may hold these open.
    child.stdout?.destroy();
    child.stderr?.destroy();
    reject(new Error(reason));
  };
  const timer = setTimeout(giveUp, timeoutMs, `it did not answer within ${timeoutMs / 1000} s`);
  let output = "";
  let complaint = "";
  child.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
    output += chunk;
    if (output.length > MAX_OUTPUT_LENGTH) giveUp("it printed more than 1 MiB");
  });
  child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
    complaint = (complaint + chunk).slice(-QUOTED_COMPLAINT_LENGTH);
  });
  child.on("error", (error: NodeJS.ErrnoException) => {
    const notFound = ["it is not installed", installHint?.trim()].filter(Boolean).join(". ");
    reject(error.code === "ENOENT" ? new Error(notFound) : error);
  });
  child.on("close", (code, signal) => {
    const ending = signal ? `it was ended by ${signal}` : `it exited with code ${code}`;
    if (code === 0) succeed(output);
    else reject(new Error([ending, complaint.trim()].filter(Boolean).join(": ")));
  });
  return promise.finally(() => clearTimeout(timer));
}

/** No error quotes the output, which may hold a credential. */
function credentialIn(output: string, expectedVersion: string | undefined): PluginCredential {
  let json: unknown;
  try {
    json = JSON.parse(output);
  } catch {
    throw new Error("its output is not JSON");
  }
  const result = ExecCredential.safeParse(json);
  if (!result.success) {
    const fields = result.error.issues.map(({ path }) => path.join("."));
    throw new Error(`its output is not an ExecCredential${fields[0] ? `: ${fields[0]} is missing or wrong` : ""}`);
  }
  const { apiVersion, status } = result.data;
  if (apiVersion && expectedVersion && apiVersion !== expectedVersion)
    throw new Error(`it answered in ${apiVersion}, and the kubeconfig's exec.apiVersion is ${expectedVersion}`);
  const token = status.token?.trim() || undefined;
  const cert = status.clientCertificateData || undefined;
  const key = status.clientKeyData || undefined;
  if (!cert !== !key) throw new Error("its status has only one of clientCertificateData and clientKeyData");
  if (!token && !cert) throw new Error("its status has neither a token nor a client certificate");
  const expiresAt = status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : undefined;
  return { token, cert, key, expiresAt };
}
