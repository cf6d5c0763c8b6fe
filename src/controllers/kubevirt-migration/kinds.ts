import * as z from "zod";
import { defineKind, type ObjectOf, schemas } from "../../index.ts";

const api = { group: "migrations.kubevirt.io", version: "v1alpha1" };
const keyedByName = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };
const dnsLabel = z
  .string()
  .max(63)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/);

const retentionPolicy = z
  .enum(["keepSource", "deleteSource"])
  .default("keepSource")
  .meta({
    description: "What becomes of the source volumes after the move.",
    "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "retentionPolicy is fixed at creation" }],
  });

const virtualMachine = z.object({
  name: dnsLabel,
  targetMigrationPVCs: z.array(
    z.object({
      volumeName: z.string(),
      destinationPVC: z.object({
        name: dnsLabel.optional(),
        storageClassName: z.string().optional(),
        accessModes: z.array(z.enum(["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "Auto"])).optional(),
        volumeMode: z.enum(["Filesystem", "Block", "Auto"]).optional(),
      }),
    }),
  ),
});

const virtualMachines = z
  .array(virtualMachine)
  .meta({ ...keyedByName, description: "The virtual machines to move, and where each volume goes." });

const entry = z
  .object({
    name: z.string().meta({ description: "The namespace." }),
    // Optional here so that, under a laxer CRD, an entry without it is reported and the others are still handled.
    virtualMachines: virtualMachines.optional(),
    retentionPolicy,
  })
  .meta({
    "x-kubernetes-validations": [
      { rule: "has(self.virtualMachines)", message: "an entry needs virtualMachines, which may be []" },
    ],
  });

/** Not the standard condition: it needs a `category`, and neither a reason nor a message. */
const conditions = z.array(
  z.object({
    type: z.string(),
    status: z.string(),
    category: z.string(),
    lastTransitionTime: z.string().meta({ format: "date-time" }),
    reason: z.string().optional(),
    message: z.string().optional(),
  }),
);

/** Written by the controller that moves the data, and only ever copied here. */
const migrations = z.array(schemas.embedded()).optional();

const progress = z.object({
  completedOutOf: z.string().optional(),
  suffix: z.string().optional(),
  conditions: conditions.optional(),
  readyMigrations: migrations,
  invalidMigrations: migrations,
  inProgressMigrations: migrations,
  completedMigrations: migrations,
  failedMigrations: migrations,
});

const namespaceProgress = progress.extend({ name: z.string() });

export const MultiNamespaceVirtualMachineStorageMigrationPlan = defineKind({
  ...api,
  kind: "MultiNamespaceVirtualMachineStorageMigrationPlan",
  spec: z.object({ namespaces: z.array(entry).meta(keyedByName), retentionPolicy }).optional(),
  status: z.object({ namespaces: z.array(namespaceProgress).optional(), conditions: conditions.optional() }),
  crd: { description: "Moves the storage of virtual machines in several namespaces, through one plan in each." },
});

export const VirtualMachineStorageMigrationPlan = defineKind({
  ...api,
  kind: "VirtualMachineStorageMigrationPlan",
  spec: z.object({ virtualMachines, retentionPolicy }).optional(),
  status: progress,
  crd: {
    description: "Moves the storage of virtual machines in one namespace.",
    printerColumns: [
      { name: "Completed", type: "string", jsonPath: ".status.completedOutOf" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});

export const kinds = [MultiNamespaceVirtualMachineStorageMigrationPlan, VirtualMachineStorageMigrationPlan];

export const Parent = MultiNamespaceVirtualMachineStorageMigrationPlan;
export type Parent = ObjectOf<typeof Parent>;
export const Child = VirtualMachineStorageMigrationPlan;
export type Child = ObjectOf<typeof Child>;
export type Entry = z.output<typeof entry>;
export type NamespaceProgress = z.output<typeof namespaceProgress>;
