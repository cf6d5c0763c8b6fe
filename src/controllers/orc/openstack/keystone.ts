import * as z from "zod";
import type { Cloud } from "./clouds.ts";
import { type Link, send } from "./http.ts";
import { loginBody } from "./identity.ts";

export interface Session {
  token: string;
  /** Neutron's API root, with no slash at the end. */
  endpoint: string;
  /** The token's project, if it has one. */
  projectId: string | undefined;
  renewAt: number;
}

const SESSION_LIMIT = 256;

/**
 * Least recently used first. Every key and cluster in the isolate shares this, so its keys cover the cluster, and it
 * holds only finished logins: a promise made in one Durable Object must not be awaited in another.
 */
const sessions = new Map<string, Session>();

/** A session for this cloud, reused for half its token's life unless that token is the one that was `refused`. */
export async function sessionFor(cluster: string, link: Link, refused?: string): Promise<Session> {
  const identity = new TextEncoder().encode(JSON.stringify([cluster, link.cloud, link.ca]));
  const key = btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.digest("SHA-256", identity))));
  const cached = sessions.get(key);
  sessions.delete(key);
  const session = cached && cached.token !== refused && cached.renewAt > Date.now() ? cached : await logIn(link);
  sessions.set(key, session);
  for (const oldest of sessions.keys()) {
    if (sessions.size <= SESSION_LIMIT) break;
    sessions.delete(oldest);
  }
  return session;
}

const Endpoint = z.object({
  interface: z.string(),
  url: z.string(),
  region: z.string().nullish(),
  region_id: z.string().nullish(),
});
const Catalog = z.array(z.object({ type: z.string(), endpoints: z.array(Endpoint).default([]) }));
const Token = z.object({
  token: z.object({
    expires_at: z.string(),
    project: z.object({ id: z.string() }).optional(),
    catalog: Catalog.default([]),
  }),
});

async function logIn(link: Link): Promise<Session> {
  const body = loginBody(link.cloud.auth);
  const answer = await send(link, { method: "POST", url: `${await identityV3(link)}/auth/tokens`, body, safe: true });
  if (answer.status !== 201) throw answer.error();
  const token = answer.headers.get("X-Subject-Token");
  if (!token) throw new Error("Keystone's answer has no X-Subject-Token header; a proxy may have dropped it");
  const { expires_at, project, catalog } = answer.read(Token).token;
  return {
    token,
    endpoint: neutronIn(catalog, link.cloud),
    projectId: project?.id,
    renewAt: (Date.now() + Date.parse(expires_at)) / 2,
  };
}

const Version = z.object({ id: z.string(), links: z.array(z.object({ rel: z.string(), href: z.string() })) });
const Versions = z.object({ versions: z.object({ values: z.array(Version) }) });

async function identityV3(link: Link): Promise<string> {
  const given = baseUrl(link.cloud.auth.auth_url, "auth_url in clouds.yaml");
  if (given.endsWith("/v3")) return given;
  if (given.endsWith("/v2.0")) throw new Error("Identity v2.0 is not supported; end auth_url in clouds.yaml with /v3");

  const answer = await send(link, { method: "GET", url: `${given.replace(/\/v3[.\d]*$/, "")}/` });
  if (answer.status !== 200 && answer.status !== 300) throw answer.error();
  const v3 = answer.read(Versions).versions.values.find(({ id }) => id.startsWith("v3"));
  const self = v3?.links.find(({ rel }) => rel === "self");
  if (!self) throw new Error(`${given} does not offer Identity v3`);
  const found = baseUrl(self.href, "Keystone's link to Identity v3");
  if (given.startsWith("https:") && !found.startsWith("https:")) {
    throw new Error(`Keystone links to ${found}, which is not encrypted; end auth_url in clouds.yaml with /v3`);
  }
  return found;
}

function neutronIn(catalog: z.output<typeof Catalog>, cloud: Cloud): string {
  const wanted = /^(internal|admin)(URL)?$/.exec(cloud.endpoint_type ?? cloud.interface ?? "")?.[1] ?? "public";
  const region = cloud.region_name;
  const endpoint = catalog
    .flatMap(({ type, endpoints }) => (type === "network" ? endpoints : []))
    .find((each) => each.interface === wanted && (!region || each.region === region || each.region_id === region));
  if (!endpoint) {
    const hint = catalog.length === 0 ? "; it is empty, so check that auth in clouds.yaml names a project" : "";
    throw new Error(`the catalog has no ${wanted} network endpoint${region ? ` in region ${region}` : ""}${hint}`);
  }
  return `${baseUrl(endpoint.url, "the catalog's network endpoint").replace(/\/v2\.0$/, "")}/v2.0`;
}

/** An HTTP URL with no slash at the end. The error leaves out the text, which may hold a password. */
function baseUrl(text: string | undefined, what: string): string {
  const url = URL.parse(text ?? "");
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error(`${what} must be a URL like https://openstack.example.com:5000/v3`);
  }
  return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
}
