import * as z from "zod";
import { TerminalError } from "../../../../index.ts";
import type { Actuator, AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { commonOptions, connect, type OpenStackLifecycle, type OpenStackPass } from "../../binding/bind.ts";
import { atMost, nonEmpty, reportName } from "../../binding/fields.ts";
import {
  credentials,
  filtersBy,
  type Referents,
  Role,
  readsSecret,
  resolve,
  Service,
  User,
  unlessUnknown,
  uses,
} from "../../binding/references.ts";
import { flag, KeystoneResource, many, text, time } from "../../openstack/answers.ts";
import type { Api } from "../../openstack/api.ts";
import { collectionOf, type Fields } from "../../openstack/collection.ts";
import { awaitingCreate, notingCreate } from "../../openstack/unanswered.ts";
import { ApplicationCredential } from "./kind.ts";

type Spec = NonNullable<ApplicationCredential["spec"]["resource"]>;

// The answer to a create also has the secret, which goes no further than this schema.
const Credential = KeystoneResource.extend({
  project_id: text,
  unrestricted: flag,
  expires_at: time,
  roles: many(z.object({ id: text, name: text, domain_id: text })),
  access_rules: many(z.object({ id: text, service: text, method: text, path: text })),
});
type Credential = z.output<typeof Credential>;

const filterUser = filtersBy(User, "userRef");
const references = [
  uses(User, "userRef"),
  uses(Role, "roleRefs"),
  uses(Service, "accessRules[].serviceRef"),
  readsSecret("secretRef"),
];

/** How many users are asked for a credential whose owner is unknown. Each costs a call. */
const OWNER_LIMIT = 100;

export const applicationCredentials: AnyLifecycleOptions = {
  ...commonOptions(ApplicationCredential),
  dependencies: [credentials, ...references, filterUser],
  connect: async (pass) => actuatorOf(pass, await connect(pass, "identity")),
  id: (credential) => credential.id,
  status: (credential) => ({
    ...reportName(credential),
    projectID: credential.project_id,
    unrestricted: credential.unrestricted,
    expiresAt: credential.expires_at,
    roles: atMost(64, credential.roles)?.map(({ id, name, domain_id }) => ({
      id,
      name,
      domainID: nonEmpty(domain_id),
    })),
    accessRules: atMost(64, credential.access_rules),
  }),
} satisfies OpenStackLifecycle<ApplicationCredential, Credential>;

function actuatorOf(pass: OpenStackPass<ApplicationCredential>, api: Api): Actuator<Credential> {
  const { object, context } = pass;
  const spec = object.spec.resource as Spec;
  const filter = object.spec.import?.filter;
  const name = spec?.name ?? object.metadata.name;
  const ownedBy = (userId = "") =>
    collectionOf(api, {
      singular: "application_credential",
      path: `users/${encodeURIComponent(userId)}/application_credentials`,
      schema: Credential,
      ownFilters: ["description"],
    });

  /** Keystone finds a credential only under its owner, whom an import by id does not name. */
  async function* possibleOwners(): AsyncIterable<string | undefined> {
    const userRef = spec?.userRef ?? filter?.userRef;
    const named = userRef && (await context.client.get(User, userRef))?.status?.id;
    yield named || api.caller.userId;
    // A managed credential can only have been made by its owner.
    if (named || spec) return;
    let asked = 0;
    for await (const user of collectionOf(api, { singular: "user", schema: KeystoneResource }).list({})) {
      if (++asked > OWNER_LIMIT)
        throw new TerminalError(`none of the first ${OWNER_LIMIT} users owns this credential; import it by a filter`);
      yield user.id;
    }
  }

  return {
    async get(id) {
      for await (const userId of possibleOwners()) {
        const credential = await ownedBy(userId).get(id);
        if (credential) return credential;
      }
      return undefined;
    },
    async *listForAdoption() {
      const { id } = await resolve(pass, references);
      const userId = unlessUnknown(() => id(User, spec.userRef));
      if (userId) yield* awaitingCreate(context, ownedBy(userId).list({ name, description: spec.description }));
    },
    async *listForImport() {
      const { id } = await resolve(pass, [filterUser]);
      yield* ownedBy(id(User, filter?.userRef)).list({ name: filter?.name, description: filter?.description });
    },
    async create() {
      const referents = await resolve(pass, references);
      const fields = { name, ...fieldsOf(spec, referents) };
      return notingCreate(context, () => ownedBy(referents.id(User, spec.userRef)).create(fields));
    },
    async delete(credential) {
      for await (const userId of possibleOwners()) await ownedBy(userId).delete(credential);
    },
  };
}

function fieldsOf(spec: Spec, { id, get, secret }: Referents): Fields {
  return {
    description: spec.description,
    unrestricted: spec.unrestricted,
    expires_at: spec.expiresAt && new Date(spec.expiresAt).toISOString(),
    secret: secret(spec.secretRef, "value", 'Application credential secret does not contain "value" key'),
    roles: nonEmpty(spec.roleRefs)?.map((roleRef) => ({ id: id(Role, roleRef) })),
    access_rules: nonEmpty(spec.accessRules)?.map(({ serviceRef, method, path }) => ({
      service: get(Service, serviceRef)?.status?.resource?.type,
      method,
      path,
    })),
  };
}
