import * as z from "zod";
import type { Actuator, AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { commonOptions, connect, type OpenStackLifecycle, type OpenStackPass } from "../../binding/bind.ts";
import {
  credentials,
  Domain,
  filtersBy,
  Group,
  Project,
  type Referents,
  Role,
  resolve,
  User,
  unlessUnknown,
  uses,
} from "../../binding/references.ts";
import { text } from "../../openstack/answers.ts";
import { type Api, expectStatus, expectWritten } from "../../openstack/api.ts";
import { collectionOf } from "../../openstack/collection.ts";
import { awaitingCreate, notingCreate } from "../../openstack/unanswered.ts";
import { RoleAssignment } from "./kind.ts";

/** An assignment has no id of its own: it is a role, a user or group, and a project or domain. */
type Assignment = NonNullable<NonNullable<RoleAssignment["status"]>["resource"]>;

const Party = z.object({ id: z.string() }).optional();
const KeystoneAssignment = z.object({
  role: Party,
  user: Party,
  group: Party,
  scope: z.object({ project: Party, domain: Party, "OS-INHERIT:inherited_to": text }),
});

const PARTIES = Object.entries({
  roleRef: Role,
  userRef: User,
  groupRef: Group,
  projectRef: Project,
  domainRef: Domain,
});
const references = PARTIES.map(([field, kind]) => uses(kind, field));
const filterReferences = PARTIES.map(([field, kind]) => filtersBy(kind, field));

const idOf = (assignment: Assignment): string => JSON.stringify(assignment);

export const roleAssignments: AnyLifecycleOptions = {
  ...commonOptions(RoleAssignment),
  dependencies: [credentials, ...references, ...filterReferences],
  id: idOf,
  idInStatus: idOf,
  status: (assignment) => assignment,
  connect: async (pass) => actuatorOf(pass, await connect(pass, "identity")),
} satisfies OpenStackLifecycle<RoleAssignment, Assignment>;

function actuatorOf(pass: OpenStackPass<RoleAssignment>, api: Api): Actuator<Assignment> {
  const { object, context } = pass;
  const assignments = collectionOf(api, {
    singular: "role_assignment",
    path: "role_assignments",
    schema: KeystoneAssignment,
  });

  async function* list(wanted: Assignment): AsyncIterable<Assignment> {
    const query = {
      "role.id": wanted.roleID,
      "user.id": wanted.userID,
      "group.id": wanted.groupID,
      "scope.project.id": wanted.projectID,
      "scope.domain.id": wanted.domainID,
    };
    for await (const { role, user, group, scope } of assignments.list(query)) {
      // An assignment on the system, or one for a scope's children, is not what this kind describes.
      if (scope["OS-INHERIT:inherited_to"] || !(scope.project ?? scope.domain)) continue;
      yield {
        roleID: role?.id,
        userID: user?.id,
        groupID: group?.id,
        projectID: scope.project?.id,
        domainID: scope.domain?.id,
      };
    }
  }

  return {
    async get(id) {
      for await (const assignment of list(JSON.parse(id))) return assignment;
      return undefined;
    },
    async *listForAdoption() {
      const referents = await resolve(pass, references);
      const wanted = unlessUnknown(() => assignmentOf(object.spec.resource, referents));
      if (wanted) yield* awaitingCreate(context, list(wanted));
    },
    async *listForImport() {
      yield* list(assignmentOf(object.spec.import?.filter, await resolve(pass, filterReferences)));
    },
    async create() {
      const wanted = assignmentOf(object.spec.resource, await resolve(pass, references));
      await notingCreate(context, async () => expectWritten(await api.call("PUT", pathOf(wanted)), "creating"));
      return wanted;
    },
    delete: async (assignment) => expectStatus(await api.call("DELETE", pathOf(assignment)), 204, 404),
  };
}

function assignmentOf(names: Record<string, string | undefined> | undefined, { id }: Referents): Assignment {
  return {
    roleID: id(Role, names?.roleRef),
    userID: id(User, names?.userRef),
    groupID: id(Group, names?.groupRef),
    projectID: id(Project, names?.projectRef),
    domainID: id(Domain, names?.domainRef),
  };
}

function pathOf({ roleID, userID, groupID, projectID, domainID }: Assignment): string {
  const scope = projectID ? ["projects", projectID] : ["domains", domainID];
  const actor = userID ? ["users", userID] : ["groups", groupID];
  return [...scope, ...actor, "roles", roleID].map((part = "") => encodeURIComponent(part)).join("/");
}
