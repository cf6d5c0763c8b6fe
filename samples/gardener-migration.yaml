# A Shoot hosted on seed-old that is wanted on the healthy seed-new. For the stand-in CRDs only.
# A create drops `status`, so apply this file twice:
#   kubectl apply --server-side -f gardener-migration.yaml
#   kubectl apply --server-side --subresource=status -l demo=gardener-migration -f gardener-migration.yaml
# Expected: the Shoot gains the constraint ReadyForMigration=True, reason DestinationSeedReady.
apiVersion: v1
kind: Namespace
metadata:
  name: garden-demo
---
apiVersion: core.gardener.cloud/v1beta1
kind: Seed
metadata:
  name: seed-old
  labels: { demo: gardener-migration }
spec:
  provider: { type: local, region: north }
status:
  observedGeneration: 1
  gardener: { id: old, name: gardenlet-old, version: v1.120.0 }
---
apiVersion: core.gardener.cloud/v1beta1
kind: Seed
metadata:
  name: seed-new
  labels: { demo: gardener-migration }
spec:
  provider: { type: local, region: south }
status:
  observedGeneration: 1
  gardener: { id: new, name: gardenlet-new, version: v1.120.0 }
  conditions:
    - type: GardenletReady
      status: "True"
      reason: Demo
      message: set by the sample
      lastTransitionTime: "2026-01-01T00:00:00Z"
      lastUpdateTime: "2026-01-01T00:00:00Z"
    - type: SeedSystemComponentsHealthy
      status: "True"
      reason: Demo
      message: set by the sample
      lastTransitionTime: "2026-01-01T00:00:00Z"
      lastUpdateTime: "2026-01-01T00:00:00Z"
---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: shop
  namespace: garden-demo
  labels: { demo: gardener-migration }
spec:
  seedName: seed-new
status:
  seedName: seed-old
