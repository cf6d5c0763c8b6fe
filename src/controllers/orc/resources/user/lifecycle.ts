import type * as z from "zod";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { patchObject } from "../../../../lifecycle/patch.ts";
import type { Updating } from "../../binding/bind.ts";
import { ifChanged, nonEmpty } from "../../binding/fields.ts";
import { bindInDomain } from "../../binding/keystone.ts";
import { Project, type Referents, readsSecret, resolve, uses } from "../../binding/references.ts";
import { flag, KeystoneResource, text, time } from "../../openstack/answers.ts";
import { User } from "./kind.ts";

const KeystoneUser = KeystoneResource.extend({
  domain_id: text,
  default_project_id: text,
  enabled: flag,
  password_expires_at: time,
});
type KeystoneUser = z.output<typeof KeystoneUser>;

const password = readsSecret("passwordRef");

export const users: AnyLifecycleOptions = bindInDomain({
  kind: User,
  singular: "user",
  schema: KeystoneUser,
  references: [uses(Project, "defaultProjectRef"), password],

  create: (wanted) => ({
    enabled: wanted.spec.enabled,
    default_project_id: wanted.id(Project, wanted.spec.defaultProjectRef),
    password: passwordOf(wanted.spec.passwordRef, wanted),
  }),

  changes: (user, { spec }) => ({ enabled: ifChanged(spec.enabled ?? true, user.enabled) }),
  updaters: [updatePassword],

  status: (user) => ({
    defaultProjectID: nonEmpty(user.default_project_id),
    enabled: user.enabled,
    passwordExpiresAt: user.password_expires_at,
  }),
});

function passwordOf(passwordRef: string | undefined, { secret }: Referents): string | undefined {
  return secret(passwordRef, "password", 'Password secret does not contain "password" key');
}

/**
 * Keystone tells nothing of a password, so status records the name of the Secret that was sent last. Without such a
 * record the password is sent, even just after a create: the user may have been found instead.
 */
async function updatePassword(
  user: KeystoneUser,
  { spec, pass, collection }: Updating<User, KeystoneUser>,
): Promise<boolean> {
  const { object, context } = pass;
  if (!spec.passwordRef || spec.passwordRef === object.status?.resource?.appliedPasswordRef) return false;
  await collection.update(user, { password: passwordOf(spec.passwordRef, await resolve(pass, [password])) });
  const status = { resource: { appliedPasswordRef: spec.passwordRef } };
  await patchObject(context.client, User, object, () => ({ status }));
  return true;
}
