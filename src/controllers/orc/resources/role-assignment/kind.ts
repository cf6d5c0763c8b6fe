import { defineKind, type ObjectOf } from "../../../../index.ts";
import {
  API,
  crdOf,
  immutable,
  objectName,
  progress,
  reported,
  ruled,
  some,
  specImporting,
} from "../../binding/schemas.ts";

const parties = some({
  roleRef: objectName,
  userRef: objectName,
  groupRef: objectName,
  projectRef: objectName,
  domainRef: objectName,
});

export const RoleAssignment = defineKind({
  ...API,
  kind: "RoleAssignment",
  crd: crdOf("A role of a user or group in a project or domain, in OpenStack Keystone.", {}),
  spec: specImporting(
    ruled(immutable("resource", parties.required({ roleRef: true })), {
      "has(self.userRef) != has(self.groupRef)": "exactly one of userRef or groupRef is required",
      "has(self.projectRef) != has(self.domainRef)": "exactly one of projectRef or domainRef is required",
    }),
    some({ filter: parties.meta({ minProperties: 1 }) }),
  ),
  status: some({
    resource: some({ roleID: reported, userID: reported, groupID: reported, projectID: reported, domainID: reported }),
    ...progress,
  }),
});
export type RoleAssignment = ObjectOf<typeof RoleAssignment>;
