import * as z from "zod";
import { TerminalError } from "../../../index.ts";
import { type Answer, type Call, type Link, send } from "./http.ts";
import { sessionFor } from "./keystone.ts";

/** What networks and subnets both have. Neutron leaves fields out, or nulls them, as its extensions and policy say. */
export const NeutronResource = z.object({
  id: z.string().min(1),
  name: z.string().nullish(),
  description: z.string().nullish(),
  project_id: z.string().nullish(),
  tags: z.array(z.string()).nullish(),
  revision_number: z.number().nullish(),
});
export type NeutronResource = z.output<typeof NeutronResource>;

/** Request fields in Neutron's spelling. Those that are `undefined` are left out. */
export type Fields = Readonly<Record<string, unknown>>;

export interface Collection<Resource> {
  /** The project of the credentials, if they have one. */
  projectId: string | undefined;
  get(id: string): Promise<Resource | undefined>;
  list(filters: Fields): AsyncIterable<Resource>;
  create(fields: Fields): Promise<Resource>;
  /** Fails if the resource has changed since it was read. */
  update(resource: Resource, fields: Fields): Promise<void>;
  setTags(resource: Resource, tags: readonly string[]): Promise<void>;
  delete(resource: Resource): Promise<void>;
}

const Links = z.array(z.object({ rel: z.string(), href: z.string() })).optional();

/** Logs in, and gives the calls on Neutron's networks or subnets. */
export async function openCollection<Resource extends NeutronResource>(
  cluster: string,
  link: Link,
  singular: "network" | "subnet",
  schema: z.ZodType<Resource>,
): Promise<Collection<Resource>> {
  const plural = `${singular}s`;
  const requestId = `req-${crypto.randomUUID()}`;
  let session = await sessionFor(cluster, link);

  async function call(method: Call["method"], path: string, body?: unknown, more?: Call["headers"]): Promise<Answer> {
    const once = (): Promise<Answer> => {
      const headers = { "X-Auth-Token": session.token, "X-OpenStack-Request-ID": requestId, ...more };
      return send(link, { method, url: `${session.endpoint}/${plural}${path}`, headers, body });
    };
    const answer = await once();
    if (answer.status !== 401) return answer;
    session = await sessionFor(cluster, link, session.token);
    return once();
  }

  const at = (id: string): string => `/${encodeURIComponent(id)}`;
  const field = <T>(answer: Answer, name: string, shape: z.ZodType<T>): T =>
    answer.read(z.object({ [name]: shape }))[name] as T;

  return {
    projectId: session.projectId,

    async get(id) {
      const answer = await call("GET", at(id));
      if (isGone(answer)) return undefined;
      return field(expect(answer, 200), singular, schema);
    },

    async *list(filters) {
      const set = Object.entries(filters).filter(([, value]) => value !== undefined);
      let query = `?${new URLSearchParams(set.map(([name, value]): [string, string] => [name, String(value)]))}`;
      for (;;) {
        const answer = expect(await call("GET", query), 200);
        const page = field(answer, plural, z.array(schema));
        yield* page;
        const next = field(answer, `${plural}_links`, Links)?.find(({ rel }) => rel === "next");
        if (page.length === 0 || !next) return;
        // Only the query: behind a proxy, the link names a host that is not ours to send a token to.
        query = new URL(next.href, session.endpoint).search;
      }
    },

    async create(fields) {
      const given = Object.entries(fields).filter(([, value]) => !Array.isArray(value) || value.length > 0);
      const answer = await call("POST", "", { [singular]: Object.fromEntries(given) });
      if (answer.status !== 201 && answer.status !== 202) throw classify(answer, "creating");
      return field(answer, singular, schema);
    },

    async update({ id, revision_number: revision }, fields) {
      const condition = typeof revision === "number" ? { "If-Match": `revision_number=${revision}` } : undefined;
      const answer = await call("PUT", at(id), { [singular]: fields }, condition);
      if (answer.status !== 200 && answer.status !== 201) throw classify(answer, "updating");
    },

    async setTags({ id }, tags) {
      expect(await call("PUT", `${at(id)}/tags`, { tags: tags.toSorted() }), 200);
    },

    async delete({ id }) {
      expect(await call("DELETE", at(id)), 202, 204, 404);
    },
  };
}

function expect(answer: Answer, ...statuses: number[]): Answer {
  if (!statuses.includes(answer.status)) throw answer.error();
  return answer;
}

/** A 404 from a proxy that has lost its route says nothing of the resource, and must not get it forgotten. */
function isGone(answer: Answer): boolean {
  return answer.status === 404 && answer.neutronError !== undefined;
}

function classify(answer: Answer, doing: "creating" | "updating"): Error {
  const error = answer.error();
  const terminal = answer.status === 501 || (answer.status === 409 && answer.neutronError !== "OverQuota");
  return terminal ? new TerminalError(`invalid configuration ${doing} resource: ${error.message}`) : error;
}
