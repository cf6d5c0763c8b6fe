apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "relay.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* Relays are not ready while the Worker is unreachable, and that must not block a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "relay.labels" . | nindent 6 }}
