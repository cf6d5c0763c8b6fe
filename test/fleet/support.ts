import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { expect } from "vitest";
import { Gadget, Latch, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

export const WORKER = "test/fleet/worker.ts";
export const KINDS = [Widget, Gadget, Latch];

/** The real command, in a process of its own. `worker` gives it a URL and a token. */
export function commandLine(worker, more = {}) {
  const env = {
    PATH: process.env.PATH,
    NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
    OUTRIGGER_URL: worker?.url,
    OUTRIGGER_ADMIN_TOKEN: worker?.adminToken,
    ...more,
  };
  const run = (...args) =>
    new Promise((done) => {
      execFile(process.execPath, [resolve("src/cli/main.ts"), ...args], { env }, (error, stdout, stderr) =>
        done({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  async function exits(code, ...args) {
    const { code: actual, stdout, stderr } = await run(...args);
    expect(actual, `outrigger ${args.join(" ")}\n${stdout}${stderr}`).toBe(code);
    return code === 1 ? stdout + stderr : stdout;
  }
  return {
    run,
    exits,
    ok: (...args) => exits(0, ...args),
    json: async (...args) => JSON.parse(await exits(0, ...args, "--json")),
  };
}

/** Shorthands for the objects of one namespace. */
export function objectsIn(client, namespace) {
  const get = (kind, name) => client.get(kind, { namespace, name });
  return {
    get,
    put: (kind, name, spec = {}, metadata = {}) =>
      client.apply(kind, { metadata: { namespace, name, ...metadata }, spec }),
    shows: (kind, name, text) => eventually(async () => (await get(kind, name))?.status?.text).toBe(text),
  };
}

export async function scrape(worker, query = "") {
  const headers = { authorization: `Bearer ${worker.adminToken}` };
  const response = await fetch(`${worker.url}/metrics${query}`, { headers });
  expect(response.status).toBe(200);
  return response.text();
}

/** A scrape gives each relay two seconds, and then goes on without it. This gives one that has the cluster's answer. */
export function answeredScrape(worker, id) {
  return eventually(
    async () => {
      const text = await scrape(worker);
      return text.includes(`outrigger_cluster_up{cluster="${id}"} 1\n`) && text;
    },
    { message: `${id} to answer a scrape` },
  ).toBeTruthy();
}
