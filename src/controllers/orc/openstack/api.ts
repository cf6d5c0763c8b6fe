import { TerminalError } from "../../../index.ts";
import { endpointOf, type ServiceType } from "./clouds/endpoints.ts";
import { type Call, type Link, type OpenStackResponse, send } from "./http.ts";
import { type KeystoneSession, sessionFor } from "./session.ts";

/** Keystone's or Neutron's API, for one run. */
export interface Api {
  readonly type: ServiceType;
  /** Whom the calls are made as. */
  readonly caller: Pick<KeystoneSession, "userId" | "projectId" | "domainId">;
  /** Calls a path below the API's root. If the token is refused, it logs in again and repeats the call once. */
  call(
    method: Call["method"],
    path: string,
    more?: Pick<Call, "body" | "headers" | "secrets">,
  ): Promise<OpenStackResponse>;
}

/** Logs in, and finds the service. */
export async function openApi(cluster: string, link: Link, type: ServiceType): Promise<Api> {
  const requestId = `req-${crypto.randomUUID()}`;
  let session = await sessionFor(cluster, link);
  const endpoint = endpointOf(type, link.cloud, session.catalog);
  const { userId, projectId, domainId } = session;
  return {
    type,
    caller: { userId, projectId, domainId },
    async call(method, path, more) {
      const once = (): Promise<OpenStackResponse> => {
        const headers = { "X-Auth-Token": session.token, "X-OpenStack-Request-ID": requestId, ...more?.headers };
        return send(link, { ...more, method, url: `${endpoint}/${path}`, headers });
      };
      const answer = await once();
      if (answer.status !== 401) return answer;
      session = await sessionFor(cluster, link, session.token);
      return once();
    },
  };
}

export function expectStatus(answer: OpenStackResponse, ...statuses: number[]): OpenStackResponse {
  if (!statuses.includes(answer.status)) throw answer.error();
  return answer;
}

/** Throws unless a write succeeded. A conflict lasts until the spec changes, except that quota may come free. */
export function expectWritten(answer: OpenStackResponse, doing: "creating" | "updating"): OpenStackResponse {
  if (answer.status >= 200 && answer.status < 300) return answer;
  const error = answer.error();
  const terminal = answer.status === 501 || (answer.status === 409 && answer.explanation?.type !== "OverQuota");
  throw terminal ? new TerminalError(`invalid configuration ${doing} resource: ${error.message}`) : error;
}
