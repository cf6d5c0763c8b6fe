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
  # To manage another cluster than the one that the relay runs in: a Secret whose key `kubeconfig` reaches it. Its
  # other keys are files beside that one. Set rbac.create to false, and grant the permissions in that cluster.
  kubeconfigSecret: ""

image:
  # By default the relay is in a ConfigMap, and runs on a stock image of Node. This names your mirror of that image.
  node: ""
  # To run an image of the relay instead: where you pushed it.
  repository: ""
  # Default: the chart's appVersion. A digest goes after it, as in 0.1.0@sha256:...
  tag: ""
  pullSecrets: []

# Limits that the Worker cannot lift. The first three narrow the relay's RBAC too. An empty list means all.
controllers: []
namespaces: []
readOnly: false
audit: false
# Lets `outrigger get` list whatever the relay may, except a Secret's data. It adds no permission.
allowQueries: false
# Private endpoints that controllers may call through the relay:
# - origin: https://keystone.internal:5000
#   caConfigMap: keystone-ca
allowOrigins: []

placements:
  # `admin` for people, and the ids of the clusters whose controllers may place objects here. Default: nobody.
  acceptFrom: []
  # All that placements may write, such as configmaps and deployments.apps. The relay is granted these and no others.
  # "*" is everything, and makes those sources administrators of this cluster.
  kinds: []
  # Holds a ConfigMap for each placement that lists its objects. Default: the first of `namespaces`, or else `default`.
  namespace: ""

rbac:
  create: true
  # What each controller needs, as `outrigger manifests --helm-values` prints it.
  # Default: the controllers that ship with Outrigger, from grants.yaml.
  grants: {}

podMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  labels: {}

replicas: 2
resources:
  requests:
    cpu: 50m
    # Enough for 10,000 small objects with a child each. See docs/reference/relay.md, "Memory".
    memory: 160Mi
  limits:
    memory: 1Gi
extraEnv: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
