import { expect, onTestFinished } from "vitest";
import { Gadget, Latch, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

export const WORKER = "test/fleet/worker.ts";
export const KINDS = [Widget, Gadget, Latch];

/** Removes a cluster from the fleet when the test ends, unless the test has. */
export function removeAfterwards(worker, id) {
  onTestFinished(async () => {
    const removal = worker.admin("DELETE", `/v1/clusters/${id}?force=true`);
    await removal.catch(({ message }) => expect(message).toContain("answered 404"));
  });
}

/** Enrols a cluster for the length of one test. */
export function enrol(worker, id, more = {}) {
  removeAfterwards(worker, id);
  return worker.admin("POST", "/v1/clusters", { id, ...more });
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
