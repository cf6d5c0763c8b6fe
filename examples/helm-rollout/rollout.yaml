apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: shop }
spec:
  clusters: { matchLabels: { env: prod } }
  namespace: shop
  rollout:
    waves:
      - { name: canary, matchLabels: { ring: canary } }
      - { name: rest, approval: true }
    maxConcurrent: 25%
  objects:
    - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
