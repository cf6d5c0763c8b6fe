apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: base }
spec:
  clusters: { matchLabels: { env: prod } }
  objects:
    - { apiVersion: v1, kind: Namespace, metadata: { name: web } }
