import { readFileSync } from "node:fs";
import { Agent, request } from "undici";
import { expect } from "vitest";
import { parse } from "yaml";
import { connect } from "../../src/apiserver/api-server.ts";
import { parseJson, stringifyJson } from "../../src/kube/json.ts";
import { installCrds } from "../../src/testing/manifests.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/** Plain calls to a control plane as its administrator, which are much quicker than kubectl. */
export function httpClient(plane) {
  const { token } = parse(readFileSync(plane.kubeconfig, "utf8")).users[0].user;
  const dispatcher = new Agent({ connect: { ca: plane.ca }, connections: 8 });
  const call = async (method, path, body?, accept = "application/json") => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", accept };
    const response = await request(plane.url + path, {
      method,
      headers,
      dispatcher,
      body: body && stringifyJson(body),
    });
    const text = await response.body.text();
    const json = String(response.headers["content-type"]).includes("json");
    return { code: response.statusCode, headers: response.headers, body: json ? parseJson(text) : text };
  };
  const pathOf = ({ group, apiVersion, plural, namespaced }, namespace = "default") =>
    `/${group ? "apis" : "api"}/${apiVersion}${namespaced ? `/namespaces/${namespace}` : ""}/${plural}`;
  const create = (kind, fields, query = "") => {
    const object = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { generateName: "test-" }, ...fields };
    return call("POST", pathOf(kind, object.metadata.namespace) + query, object);
  };
  return {
    call,
    pathOf,
    create,
    dryRun: (kind, fields) => create(kind, fields, "?dryRun=All"),
    async install(crd) {
      const { code, body } = await call("POST", `${CRDS}?fieldValidation=Strict`, crd);
      expect(code, body.message).toBe(201);
      // Only for its wait: it would not refuse an unknown field.
      const api = await connect(plane);
      await installCrds(api, [crd]).finally(api.close);
    },
    close: () => dispatcher.close(),
  };
}
