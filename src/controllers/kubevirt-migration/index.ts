export { kubevirtMigration } from "./controller.ts";
export {
  kinds,
  MultiNamespaceVirtualMachineStorageMigrationPlan,
  VirtualMachineStorageMigrationPlan,
} from "./kinds.ts";
