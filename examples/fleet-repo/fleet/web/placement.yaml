apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: web }
spec:
  clusters: { matchLabels: { env: prod } }
  namespace: web
  dependsOn: [base]
  rollout:
    waves: [{ name: canary, matchLabels: { ring: canary } }]
    onFailure: undo
  substitute: true
  patches:
    - clusters: {}
      target: { kind: ConfigMap }
      patch: { data: { region: "${cluster.values.region}" } }
