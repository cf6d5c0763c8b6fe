import type { Auth, Cloud } from "./cloud.ts";

type Domain = { id: string } | { name: string };
type Method = "token" | "password" | "application_credential";

const missing = (what: string): Error => new Error(`auth in clouds.yaml needs ${what}`);

/** The body of a Keystone v3 login. */
export function loginBody(cloud: Pick<Cloud, "auth" | "auth_type">): object {
  const { auth } = cloud;
  const method = methodOf(cloud);
  const using = (proof: object, scope?: object): object => ({
    auth: { identity: { methods: [method], [method]: proof }, scope },
  });

  if (method === "token") {
    const scope = scopeOf(auth);
    if (!auth.token) throw missing("token, since auth_type says so");
    if (!scope) throw missing("a project, domain, system_scope or trust_id to go with token");
    return using({ id: auth.token }, scope);
  }
  if (method === "password") {
    if (auth.user_id && auth.username) throw missing("user_id or username, not both");
    if (auth.user_domain_id && auth.user_domain_name) throw missing("user_domain_id or user_domain_name, not both");
    return using({ user: { ...userOf(auth), password: auth.password } }, scopeOf(auth));
  }

  const {
    application_credential_id: id,
    application_credential_name: name,
    application_credential_secret: secret,
  } = auth;
  if (!id && !name) throw missing("application_credential_id or application_credential_name");
  if (!secret) throw missing("application_credential_secret");
  // An application credential carries its own scope, and Keystone refuses another.
  if (auth.trust_id || auth.system_scope) throw missing("no trust_id or system_scope with an application credential");
  return using(id ? { id, secret } : { name, secret, user: userOf(auth) });
}

/** `auth_type` chooses. Since `password` is also its default, it gives way to other fields where there is no password. */
function methodOf({ auth, auth_type: type }: Pick<Cloud, "auth" | "auth_type">): Method {
  if (type === "v3applicationcredential") return "application_credential";
  if (type?.endsWith("token")) return "token";
  if (type && auth.password) return "password";
  if (auth.token) return "token";
  if (auth.password) return "password";
  if (auth.application_credential_id || auth.application_credential_name) return "application_credential";
  throw missing("a password, a token or an application credential; quote a value that starts with # or &");
}

function userOf(auth: Auth): object {
  if (auth.user_id) return { id: auth.user_id };
  if (!auth.username) throw missing("username or user_id");
  const domain = domainOf(auth.user_domain_id, auth.user_domain_name) ?? fallbackDomain(auth);
  if (!domain) throw missing("user_domain_name or user_domain_id to go with username");
  return { name: auth.username, domain };
}

function scopeOf(auth: Auth): object | undefined {
  const scopes = [auth.project_id ?? auth.project_name, auth.system_scope, auth.trust_id].filter(Boolean);
  if (scopes.length > 1) throw missing("only one of a project, system_scope and trust_id");
  if (auth.trust_id) return { "OS-TRUST:trust": { id: auth.trust_id } };
  if (auth.project_id) return { project: { id: auth.project_id } };
  if (auth.project_name) {
    const domain = domainOf(auth.project_domain_id, auth.project_domain_name) ?? fallbackDomain(auth);
    if (!domain) throw missing("project_domain_name or project_domain_id to go with project_name");
    return { project: { name: auth.project_name, domain } };
  }
  if (auth.system_scope) {
    if (!/^(all|true)$/i.test(auth.system_scope)) throw missing("system_scope to be all, or left out");
    return { system: { all: true } };
  }
  const domain = domainOf(auth.domain_id, auth.domain_name);
  return domain && { domain };
}

function fallbackDomain(auth: Auth): Domain | undefined {
  return domainOf(auth.domain_id, auth.domain_name) ?? domainOf(auth.default_domain_id, auth.default_domain_name);
}

function domainOf(id: string | undefined, name: string | undefined): Domain | undefined {
  return id ? { id } : name ? { name } : undefined;
}
