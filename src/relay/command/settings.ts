import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../files/text.ts";
import { parseHeader, parseHeaderLines } from "../../flags/headers.ts";
import { proxyFor } from "../../flags/proxy.ts";
import { checkedNamespace } from "../../flags/values.ts";
import { checkPlacementFlags } from "../../placements/relay/flags.ts";
import { cut } from "../../protocol/frames.ts";
import type { RelayOptions } from "../options.ts";
import type { LimitFlags } from "./limits.ts";

export interface RelayFlags extends LimitFlags {
  workerUrl: string;
  cluster: string;
  credentialFile?: string;
  kubeconfig?: string;
  context?: string;
  listen?: string;
  namespace?: string[];
  header?: string[];
  headersFrom?: string[];
  caFile?: string;
}

type Environment = Record<string, string | undefined>;

const REREAD_MS = 2000;

export function relayOptionsOf(flags: RelayFlags, env: Environment): RelayOptions {
  const { workerUrl, cluster, credentialFile, context } = flags;
  const kubeconfig = flags.kubeconfig || undefined;
  if (!credentialFile && !env.OUTRIGGER_CREDENTIAL)
    throw new Error("no credential: give --credential-file, or set OUTRIGGER_CREDENTIAL");
  if (context && !kubeconfig) throw new Error("--context needs --kubeconfig");
  checkPlacementFlags(flags, flags.namespace);
  const headers = kept(() => headersOf(flags, env));
  return {
    workerUrl,
    cluster,
    kubeconfig,
    context,
    readOnly: flags.readOnly,
    audit: flags.audit,
    allowQueries: flags.allowQueries,
    credential: () => (credentialFile ? read(credentialFile, "--credential-file") : (env.OUTRIGGER_CREDENTIAL ?? "")),
    namespaces: flags.namespace?.map(checkedNamespace),
    controllers: flags.controller,
    acceptPlacementsFrom: flags.acceptPlacementsFrom,
    placementKinds: flags.placementKind,
    placementNamespace: flags.placementNamespace === undefined ? undefined : checkedNamespace(flags.placementNamespace),
    origins: flags.allowOrigin?.map((text) => {
      const [origin, file] = cut(text, "=");
      return { origin, ca: text.includes("=") ? read(file, `the CA file of ${origin}`) : undefined };
    }),
    get headers() {
      return headers();
    },
    ca: flags.caFile === undefined ? undefined : read(flags.caFile, "--ca-file"),
    proxy: proxyFor(workerUrl, env),
    listen: flags.listen === undefined ? undefined : addressOf(flags.listen),
  };
}

function read(file: string, what: string): string {
  const text = readText(file, what);
  if (text.trim() === "") throw new Error(`${what} is empty: ${file}`);
  return text;
}

/** Loads now, and again when it has aged, so that a mounted Secret can be rotated. Only the first failure throws. */
function kept<T>(load: () => T): () => T {
  let value = load();
  let loadedAt = Date.now();
  return () => {
    if (Date.now() - loadedAt < REREAD_MS) return value;
    loadedAt = Date.now();
    try {
      value = load();
    } catch {
      // A file that is being replaced may be missing for a moment.
    }
    return value;
  };
}

function headersOf({ header = [], headersFrom = [] }: RelayFlags, env: Environment): Record<string, string> {
  return Object.fromEntries([
    ...parseHeaderLines(env.OUTRIGGER_HEADERS ?? "", "OUTRIGGER_HEADERS"),
    ...headersFrom.flatMap((path) => {
      if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
        return parseHeaderLines(read(path, "--headers-from"), path);
      // The kubelet keeps its own entries beside a Secret's keys, under names that begin with a dot.
      const names = readdirSync(path).filter((name) => !name.startsWith("."));
      return names.map((name) => parseHeader(`${name}:${read(join(path, name), `the header ${name}`)}`, path));
    }),
    ...header.map((line) => parseHeader(line, "--header")),
  ]);
}

function addressOf(text: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535)
    throw new Error(`--listen needs a host and a port, as in 127.0.0.1:8080 or :8080, unlike "${text}"`);
  // Given no host, Node listens on IPv6 and IPv4, or on whichever there is.
  return { host: bracketed ?? plain ?? "", port: Number(port) };
}
