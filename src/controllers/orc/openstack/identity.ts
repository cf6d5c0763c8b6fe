import type { Cloud } from "./clouds.ts";

type Auth = Cloud["auth"];
type Domain = { id: string } | { name: string };

const missing = (what: string): Error => new Error(`auth in clouds.yaml needs ${what}`);

/** The body of a Keystone v3 login. The fields that are present choose the method. */
export function loginBody(auth: Auth): object {
  const { token, password, application_credential_id: id, application_credential_name: name } = auth;
  const using = (method: string, proof: object, scope?: object): object => ({
    auth: { identity: { methods: [method], [method]: proof }, scope },
  });

  if (token) {
    const scope = scopeOf(auth);
    if (!scope) throw missing("a project, domain or system_scope to go with token");
    return using("token", { id: token }, scope);
  }
  if (password) {
    if (auth.user_id && auth.username) throw missing("user_id or username, not both");
    if (auth.user_domain_id && auth.user_domain_name) throw missing("user_domain_id or user_domain_name, not both");
    return using("password", { user: { ...userOf(auth), password } }, scopeOf(auth));
  }
  if (!id && !name) {
    throw missing("a password, a token or an application credential; quote a value that starts with # or &");
  }
  const secret = auth.application_credential_secret;
  if (!secret) throw missing("application_credential_secret");
  // An application credential carries its own scope, and Keystone refuses another.
  return using("application_credential", id ? { id, secret } : { name, secret, user: userOf(auth) });
}

function userOf(auth: Auth): object {
  if (auth.user_id) return { id: auth.user_id };
  if (!auth.username) throw missing("username or user_id");
  const domain = domainOf(auth.user_domain_id, auth.user_domain_name) ?? fallbackDomain(auth);
  if (!domain) throw missing("user_domain_name or user_domain_id to go with username");
  return { name: auth.username, domain };
}

function scopeOf(auth: Auth): object | undefined {
  if (auth.project_id) return { project: { id: auth.project_id } };
  if (auth.project_name) {
    const domain = domainOf(auth.project_domain_id, auth.project_domain_name) ?? fallbackDomain(auth);
    if (!domain) throw missing("project_domain_name or project_domain_id to go with project_name");
    return { project: { name: auth.project_name, domain } };
  }
  if (auth.system_scope) return { system: { all: true } };
  const domain = domainOf(auth.domain_id, auth.domain_name);
  return domain && { domain };
}

function fallbackDomain(auth: Auth): Domain | undefined {
  return domainOf(auth.domain_id, auth.domain_name) ?? domainOf(auth.default_domain, undefined);
}

function domainOf(id: string | undefined, name: string | undefined): Domain | undefined {
  return id ? { id } : name ? { name } : undefined;
}
