worker:
  # Required, as in https://outrigger.example.workers.dev
  url: ""
  # Headers to add on the way there. Put secret ones in a Secret whose keys are the headers' names.
  headers: {}
  headersSecret: ""
  # A ConfigMap whose key ca.crt holds certificates to trust as well.
  caConfigMap: ""
  # HTTPS_PROXY and NO_PROXY. Set a proxy that has a password through extraEnv, from a Secret.
  proxy: ""
  noProxy: ""

cluster:
  # Required: the id given to `outrigger cluster add`.
  id: ""
  # The Secret whose key `credential` holds what that command printed.
  existingSecret: outrigger-relay

image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion. A digest goes after it, as in 0.1.0@sha256:...
  tag: ""
  pullSecrets: []

# Limits that the Worker cannot lift. The first three narrow the relay's RBAC too. An empty list means all.
controllers: []
namespaces: []
readOnly: false
audit: false
# Private endpoints that controllers may call through the relay:
# - origin: https://keystone.internal:5000
#   caConfigMap: keystone-ca
allowOrigins: []

rbac:
  create: true
  # What each controller needs, as `outrigger manifests --helm-values` prints it.
  # Default: the controllers that ship with Outrigger, from grants.yaml.
  grants: {}

replicas: 2
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi
extraEnv: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
