# Required: what `outrigger manifests --cluster ID --helm-values` prints. The relay's settings, its image and its limits
# are flags of that command. Do not edit the result.
generated: {}

rbac:
  # Set it to false to manage the roles and their bindings yourself.
  create: true

podMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  labels: {}

image:
  pullSecrets: []

replicas: 2
resources:
  requests:
    cpu: 50m
    # Enough for 10,000 small objects with a child each. See docs/reference/relay.md, "Memory".
    memory: 160Mi
  limits:
    memory: 1Gi
# The place for an HTTPS_PROXY that has a password, from a Secret.
extraEnv: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
